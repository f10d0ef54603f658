package docs_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var runtimePackages = []string{"cancel", "future", "select", "stream", "pool", "middleware", "middleware/web", "service", "inspect"}

func documentation(t *testing.T, dir string) *doc.Package {
	names, err := filepath.Glob(filepath.Join("..", dir, "*.go"))
	require.NoError(t, err)
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(fset, name, nil, parser.ParseComments)
		require.NoError(t, err)
		files = append(files, file)
	}
	pkg, err := doc.NewFromFiles(fset, files, dir)
	require.NoError(t, err)
	return pkg
}

// waits goes by the signature: a context first and an error last, or one of the
// names that wait without a context.
func waits(fn *doc.Func) bool {
	params, results := fn.Decl.Type.Params.List, fn.Decl.Type.Results
	if fn.Name == "Stop" {
		return true
	}
	return results != nil && types.ExprString(results.List[len(results.List)-1].Type) == "error" &&
		(fn.Name == "Close" || len(params) > 0 && types.ExprString(params[0].Type) == "context.Context")
}

func TestEveryCallThatWaitsSaysHowItIsCanceled(t *testing.T) {
	for _, dir := range runtimePackages {
		pkg := documentation(t, dir)
		funcs := pkg.Funcs
		for _, typ := range pkg.Types {
			funcs = slices.Concat(funcs, typ.Funcs, typ.Methods)
		}
		assert.NotEmpty(t, funcs, dir)
		for _, fn := range funcs {
			if waits(fn) {
				assert.Contains(t, fn.Doc, "# Cancel safety", "%s: %s %s", dir, fn.Recv, fn.Name)
			}
		}
	}
}
