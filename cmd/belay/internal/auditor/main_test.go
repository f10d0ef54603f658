package auditor

import (
	"bytes"
	"go/ast"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/types/typeutil"

	"github.com/belay/belay/cmd/belay/internal/report"
	"github.com/belay/belay/testutil"
)

// The test binary is its own vet tool, with toy rules. They need no import in
// the code that they audit, which keeps each audit quick.
var toy = Tool{
	Version: "v1.2.3",
	All:     []*analysis.Analyzer{fragile, picky, sloppy},
	Default: []*analysis.Analyzer{sloppy},
}

func TestMain(m *testing.M) {
	if CalledByVet(os.Args[1:]) {
		toy.Vet()
	}
	// Otherwise each start of a tool built with -race costs a second.
	if err := os.Setenv("GORACE", "atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	testutil.Main(m)
}

var sloppy = &analysis.Analyzer{
	Name:     "sloppy",
	Doc:      "report a call of\na sloppy function\n\nCall neat.",
	Requires: []*analysis.Analyzer{marker},
	Run: func(pass *analysis.Pass) (any, error) {
		marked := pass.ResultOf[marker].(func(types.Object) bool)
		eachCall(pass, func(call *ast.CallExpr, callee types.Object) {
			if callee.Name() == "hazy" {
				pass.Report(analysis.Diagnostic{Pos: call.Pos(), Category: unsure, Message: "perhaps sloppy"})
			}
			if marked(callee) {
				pass.Report(analysis.Diagnostic{
					Pos: call.Pos(), End: call.End(), Message: "too sloppy",
					Related: []analysis.RelatedInformation{{Pos: callee.Pos(), Message: "declared here"}},
					SuggestedFixes: []analysis.SuggestedFix{{
						Message:   "Call neat",
						TextEdits: []analysis.TextEdit{{Pos: call.Fun.Pos(), End: call.Fun.End(), NewText: []byte("neat")}},
					}},
				})
			}
		})
		return nil, nil
	},
}

type mark struct{}

func (*mark) AFact() {}

// marker tells sloppy functions by a fact, as the real rules' model would.
var marker = &analysis.Analyzer{
	Name:       "marker",
	Doc:        "mark the functions that are named sloppy",
	FactTypes:  []analysis.Fact{new(mark)},
	ResultType: reflect.TypeFor[func(types.Object) bool](),
	Run: func(pass *analysis.Pass) (any, error) {
		for name, fn := range pass.TypesInfo.Defs {
			if fn != nil && strings.EqualFold(name.Name, "sloppy") {
				pass.ExportObjectFact(fn, new(mark))
			}
		}
		return func(fn types.Object) bool { return pass.ImportObjectFact(fn, new(mark)) }, nil
	},
}

var picky = &analysis.Analyzer{
	Name: "picky",
	Doc:  "report a call of odd",
	Run: func(pass *analysis.Pass) (any, error) {
		eachCall(pass, func(call *ast.CallExpr, callee types.Object) {
			if callee.Name() == "odd" {
				pass.Reportf(call.Pos(), "too odd")
			}
		})
		return nil, nil
	},
}

var fragile = &analysis.Analyzer{
	Name: "fragile",
	Doc:  "panic on a package that declares bomb",
	Run: func(pass *analysis.Pass) (any, error) {
		if pass.Pkg.Scope().Lookup("bomb") != nil {
			panic("boom")
		}
		if weak := pass.Pkg.Scope().Lookup("weak"); weak != nil {
			pass.Reportf(weak.Pos(), "too weak")
		}
		if pass.Pkg.Scope().Lookup("hard") != nil {
			return nil, skipped("skipped hard")
		}
		return nil, nil
	},
}

type skipped string

func (s skipped) Error() string     { return string(s) }
func (s skipped) Skipped() []string { return []string{string(s)} }

func eachCall(pass *analysis.Pass, visit func(*ast.CallExpr, types.Object)) {
	for _, file := range pass.Files {
		for n := range ast.Preorder(file) {
			if call, ok := n.(*ast.CallExpr); ok {
				if callee := typeutil.Callee(pass.TypesInfo, call); callee != nil {
					visit(call, callee)
				}
			}
		}
	}
}

// files holds contents by name.
type files map[string]string

const (
	goMod   = "module m\n\ngo 1.26\n"
	helpers = "package m\n\nfunc sloppy() {}\nfunc neat()   {}\nfunc odd()    {}\n"
	oneCall = "package m\n\nfunc f() { sloppy() }\n"
)

// enter makes a module of fs and the helpers, and moves into it. Its path has
// a space and an accent, so that every test covers those.
func enter(t *testing.T, fs files) {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "my café")
	require.NoError(t, os.Mkdir(dir, 0o755))
	t.Chdir(dir)
	t.Setenv("GOFLAGS", "")
	t.Setenv("GOWORK", "off")
	t.Setenv("GOPROXY", "off")
	write(t, files{"go.mod": goMod, "helpers.go": helpers})
	write(t, fs)
}

func write(t *testing.T, fs files) {
	t.Helper()
	for name, content := range fs {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

type result struct {
	status         int
	stdout, stderr string
}

// audit runs an audit, and keeps only the first line of each finding in text.
func audit(t *testing.T, args ...string) result {
	got := auditInFull(t, args...)
	got.stdout, got.stderr = stepLine.ReplaceAllString(got.stdout, ""), stepLine.ReplaceAllString(got.stderr, "")
	return got
}

var stepLine = regexp.MustCompile(`(?m)^\t.*: declared here\n`)

func auditInFull(t *testing.T, args ...string) result {
	var stdout, stderr bytes.Buffer
	status := toy.Audit(t.Context(), args, &stdout, &stderr)
	return result{status, stdout.String(), stderr.String()}
}

// reports returns the result of an audit that prints lines.
func reports(lines ...string) result {
	return result{status: report.ExitFindings, stdout: filepath.FromSlash(strings.Join(lines, "\n")) + "\n"}
}

var clean = result{status: report.ExitClean}

func requireTrouble(t *testing.T, got result, cause string) {
	t.Helper()
	require.Equal(t, report.ExitTrouble, got.status, "%+v", got)
	require.Empty(t, got.stdout)
	require.Contains(t, got.stderr, cause)
}
