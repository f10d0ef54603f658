package contract

import (
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/packages"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A row gives each of its names to each of its owners, so not every pair
// exists. But each name must exist for some owner, and each owner for some name.
func TestTheRowsNameRealFunctions(t *testing.T) {
	pkgs, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes},
		"std", "golang.org/x/sync/...", Belay+"/cancel", Belay+"/future", Belay+"/select", Belay+"/stream", Belay+"/pool", Belay+"/service")
	require.NoError(t, err)
	exists := map[string]bool{"error.Error": true}
	add := func(fn *types.Func) {
		name := Name(fn)
		exists[name], exists[strings.TrimSuffix(name, fn.Name())+"*"] = true, true
	}
	for _, pkg := range pkgs {
		for _, name := range pkg.Types.Scope().Names() {
			switch obj := pkg.Types.Scope().Lookup(name).(type) {
			case *types.Func:
				add(obj)
			case *types.TypeName:
				for _, t := range []types.Type{obj.Type(), types.NewPointer(obj.Type())} {
					for method := range types.NewMethodSet(t).Methods() {
						add(method.Obj().(*types.Func))
					}
				}
			}
		}
	}
	for _, row := range rows {
		used := map[string]bool{}
		for owner := range strings.FieldsSeq(row.owners) {
			for name := range strings.FieldsSeq(row.names) {
				foreign := owner == "*" || strings.HasPrefix(owner, "github.com/") || strings.HasPrefix(owner, grpc)
				used[owner] = used[owner] || foreign || exists[owner+"."+name]
				used[name] = used[name] || foreign || exists[owner+"."+name]
			}
		}
		for word, ok := range used {
			assert.True(t, ok, "%s in the row for %s", word, row.owners)
		}
	}
}

func TestLookupGoesByTheQualifiedName(t *testing.T) {
	ctx := types.NewNamed(types.NewTypeName(0, types.NewPackage("context", "context"), "Context", nil), types.NewInterfaceType(nil, nil), nil)
	method := func(path, recv, name string, params ...*types.Var) Effect {
		pkg := types.NewPackage(path, "p")
		owner := types.NewNamed(types.NewTypeName(0, pkg, recv, nil), types.NewStruct(nil, nil), nil)
		sig := types.NewSignatureType(types.NewParam(0, pkg, "", owner), nil, nil, types.NewTuple(params...), nil, false)
		c, _ := Lookup(types.NewFunc(0, pkg, name, sig))
		return c.Effect
	}
	withContext := types.NewParam(0, nil, "ctx", ctx)

	assert.True(t, method("database/sql", "DB", "QueryContext", withContext).Has(SelfCloses))
	for _, version := range []string{"/v4", "/v5"} {
		query := method(pgx+version+"/pgxpool", "Pool", "Query", withContext)
		assert.True(t, query.Has(Opens))
		assert.False(t, query.Has(SelfCloses))
	}
	assert.True(t, method("github.com/go-redis/redis/v8", "cmdable", "Del", withContext).Has(Fails))
	pipeline := types.NewNamed(types.NewTypeName(0, types.NewPackage(redis+"/v9", "redis"), "Pipeliner", nil), types.NewInterfaceType(nil, nil), nil)
	del := Contract{Effect: method(redis+"/v9", "GenericCmdable", "Del", withContext)}
	assert.True(t, del.On(ctx).Effect.Has(Fails))
	assert.False(t, del.On(pipeline).Effect.Has(Fails), "it is only queued")
	assert.False(t, method(redis+"/v9", "SentinelClient", "String").Has(Fails), "it takes no context")
	assert.True(t, method("example.com/log", "Logger", "Panic").Has(NeverReturns))
	assert.Zero(t, method("example.com/sql", "DB", "QueryContext", withContext))
}
