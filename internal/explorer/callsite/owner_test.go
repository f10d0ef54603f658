package callsite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/internal/stack"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestThisBuildFindsBelayAndTheStandardLibrary(t *testing.T) {
	assert.Equal(t, BelayModule, thisBuild().mainModule)

	var calls Stack
	record := func(rune) bool { calls = Callers(-1); return true }
	require.True(t, strings.ContainsFunc("x", record))
	var owners []Owner
	for _, f := range calls[:3] { // Callers, record, and its caller in package strings
		owners = append(owners, f.Owner)
	}
	assert.Equal(t, []Owner{Belay, User, Standard}, owners)
	assert.Equal(t, BelayModule+"/"+filepath.ToSlash(filepath.Dir(strings.TrimPrefix(calls[0].File, thisBuild().belayRoot)))+".Callers",
		calls[0].Function, "a file's place under the root matches its import path")
}

func TestOwner(t *testing.T) {
	root := filepath.ToSlash(t.TempDir()) + "/my belay/"
	for _, module := range []string{"", "scratch", "contrib/grpcbelay"} {
		require.NoError(t, os.MkdirAll(root+module, 0o777))
		require.NoError(t, os.WriteFile(root+module+"/go.mod", nil, 0o666))
	}
	const belay, cache = BelayModule + "/", "/mod/" + BelayModule
	checkout := build{belayRoot: root, standardRoot: "/go/src/"}
	cached := build{belayRoot: cache + "@v1.0.0/", standardRoot: "/go/src/"}
	vendored := build{belayRoot: "/app/vendor/" + belay, standardRoot: "/go/src/"}
	trimmed := build{belayRoot: BelayModule + "@v1.0.0/", mainModule: "app"}

	// inlined is the name of a closure whose function was inlined into the user's.
	const inlined = "app.Run.Go.func1"
	for _, c := range []struct {
		build          build
		function, file string
		want           Owner
	}{
		{checkout, belay + "stream/internal/ring.Push", root + "stream/internal/ring/ring.go", Belay},
		{checkout, inlined, root + "stream/internal/ring/ring.go", Belay},
		{checkout, inlined, root + "service/service.go", Belay},
		{checkout, inlined, root + "internal/await/await.go", Belay},
		{checkout, inlined, root + "contrib/grpcbelay/server.go", Belay},
		{checkout, belay + "examples/chat.serve.Go.func1", root + "future/task.go", Belay},
		{checkout, belay + "examples/chat.serve", root + "examples/chat/main.go", User},
		{checkout, "main.main", root + "examples/orders/main.go", User},
		{checkout, belay + "inspect.TestPage", root + "inspect/page_test.go", User},
		{checkout, "shop.Buy", root + "cmd/belay/testdata/shop/shop.go", User},
		{checkout, "scratch/work.Do", root + "scratch/work/work.go", User},
		{checkout, belay + "pool.New.OnceFunc.func1", "/go/src/sync/oncefunc.go", Standard},
		{checkout, "app.Run", "/app/run.go", User},

		{cached, inlined, cache + "@v1.0.0/inspect/page.go", Belay},
		{cached, inlined, cache + "/contrib/otelbelay@v0.1.0/span.go", Belay},
		{cached, belay + "contrib/otelbelay.Start", "/clone/contrib/otelbelay/span.go", Belay},
		{cached, "example.com/lib.Do", "/mod/example.com/lib@v1.2.3/lib.go", Dependency},

		{vendored, inlined, "/app/vendor/" + belay + "service/service.go", Belay},
		{vendored, "example.com/lib.Do", "/app/vendor/example.com/lib/lib.go", Dependency},

		{trimmed, inlined, BelayModule + "@v1.0.0/service/service.go", Belay},
		{trimmed, inlined, belay + "contrib/grpcbelay@v0.1.0/server.go", Belay},
		{trimmed, "net/http.Get", "net/http/client.go", Standard},
		{trimmed, "app.Run", "app/run.go", User},
	} {
		assert.Equal(t, c.want, c.build.owner(stack.Frame{Function: c.function, File: c.file}), "%s in %s", c.function, c.file)
	}
}
