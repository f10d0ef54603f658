package audit_test

import (
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis/checker"
	"golang.org/x/tools/go/packages"

	"github.com/belay/belay/audit"
)

// An edit gives the text to put before some nodes of a file. It adds no lines.
type edit func(pkg *packages.Package, n ast.Node) (before ast.Node, text string)

// rename changes the name of every function, method, type, field and variable
// that a package declares, but for the methods of io.Closer and its like.
func rename(pkg *packages.Package, n ast.Node) (ast.Node, string) {
	id, ok := n.(*ast.Ident)
	if !ok || slices.Contains([]string{"_", "Close", "Release", "Shutdown", "Read", "Fatal", "ResponseWriter", "ReadCloser"}, id.Name) {
		return nil, ""
	}
	obj := pkg.TypesInfo.ObjectOf(id)
	if _, imported := obj.(*types.PkgName); imported || obj == nil || obj.Pkg() != pkg.Types {
		return nil, ""
	}
	if id.IsExported() {
		return id, "Zq"
	}
	return id, "zq"
}

// pad starts every declared function with branches that have nothing to do with it.
func pad(_ *packages.Package, n ast.Node) (ast.Node, string) {
	fn, ok := n.(*ast.FuncDecl)
	if !ok || len(fn.Body.List) == 0 {
		return nil, ""
	}
	return fn.Body.List[0], "{ var noise [4]float64; " + strings.Repeat("if noise[0]/noise[1] > noise[2] { println() }; ", 2) + "}; "
}

func TestVerdictsDependOnNeitherNamesNorUnrelatedCode(t *testing.T) {
	showUnsure(t)
	dirs, err := filepath.Glob("./*/testdata/cases.go")
	require.NoError(t, err)
	for i, file := range dirs {
		dirs[i] = "./" + filepath.Dir(file)
	}
	pkgs, want := findings(t, dirs, nil)
	require.Greater(t, len(want), 100)

	for name, change := range map[string]edit{"renamed": rename, "padded": pad} {
		_, got := findings(t, dirs, overlay(t, pkgs, change))
		assert.ElementsMatch(t, want, got, name)
	}
}

func TestAnUnsureFindingNeedsTheFlag(t *testing.T) {
	dirs := []string{"./sharedctx/testdata"}
	_, sure := findings(t, dirs, nil)
	showUnsure(t)
	_, all := findings(t, dirs, nil)
	assert.NotEmpty(t, sure)
	assert.Subset(t, all, sure)
	assert.Greater(t, len(all), len(sure))
}

// showUnsure makes the rules report their unsure findings until the test ends.
func showUnsure(t *testing.T) {
	t.Helper()
	for _, a := range audit.All() {
		if flag := a.Flags.Lookup("unsure"); flag != nil {
			require.NoError(t, flag.Value.Set("true"))
			t.Cleanup(func() { assert.NoError(t, flag.Value.Set("false")) })
		}
	}
}

// findings returns the packages, and the findings of each rule in its own test data.
func findings(t *testing.T, dirs []string, overlay map[string][]byte) ([]*packages.Package, []string) {
	t.Helper()
	pkgs, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax | packages.NeedModule, Overlay: overlay}, dirs...)
	require.NoError(t, err)
	require.Zero(t, packages.PrintErrors(pkgs))
	graph, err := checker.Analyze(audit.All(), pkgs, nil)
	require.NoError(t, err)
	var found []string
	for _, action := range graph.Roots {
		require.NoError(t, action.Err)
		for _, d := range action.Diagnostics {
			if at := action.Package.Fset.Position(d.Pos); strings.Contains(action.Package.PkgPath, "/"+action.Analyzer.Name+"/") {
				assert.NotEmpty(t, d.Related, "%s has no witness", at)
				found = append(found, fmt.Sprintf("%s:%d", at.Filename, at.Line))
			}
		}
	}
	return pkgs, found
}

// overlay returns the files of the packages with the edit applied.
func overlay(t *testing.T, pkgs []*packages.Package, change edit) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	for _, pkg := range pkgs {
		for _, file := range pkg.Syntax {
			source := pkg.Fset.File(file.Pos())
			text, err := os.ReadFile(source.Name())
			require.NoError(t, err)
			inserts := map[int]string{}
			for n := range ast.Preorder(file) {
				if before, insert := change(pkg, n); before != nil {
					inserts[source.Offset(before.Pos())] = insert
				}
			}
			for _, offset := range slices.Backward(slices.Sorted(maps.Keys(inserts))) {
				text = slices.Insert(text, offset, []byte(inserts[offset])...)
			}
			files[source.Name()] = text
		}
	}
	return files
}
