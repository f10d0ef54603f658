package ignore_test

import (
	"go/ast"
	"testing"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/belay/belay/audit/internal/ignore"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var calls = &analysis.Analyzer{
	Name: "calls",
	Doc:  "report every call",
	Run: func(pass *analysis.Pass) (any, error) {
		for _, file := range pass.Files {
			for n := range ast.Preorder(file) {
				if _, ok := n.(*ast.CallExpr); ok {
					pass.Reportf(n.Pos(), "call")
				}
			}
		}
		return nil, nil
	},
}

func TestExcusedAndGeneratedCodeIsNotReported(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), ignore.Wrap(calls), "excused")
}

func TestACommentThatExcusesNothingIsReported(t *testing.T) {
	analysistest.Run(t, analysistest.TestData(), ignore.Checker([]string{"calls", "other"}), "faulty")
}
