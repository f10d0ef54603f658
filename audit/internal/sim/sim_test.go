package sim_test

import (
	"go/ast"
	"go/token"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"
	"golang.org/x/tools/go/ast/inspector"

	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	reached = map[token.Pos]bool{} // the calls that some run makes
	probe   = model.Rule("// Package probe reports nothing.\npackage probe", func(_ *model.Pass, f *sim.Function) {
		for _, r := range f.Runs {
			for e := range r.All(sim.Call) {
				reached[e.Pos()] = true
			}
		}
	})
)

func TestRunsTakeThePossiblePathsAndNoOthers(t *testing.T) {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	clear(reached)
	pass := analysistest.Run(t, root, probe, "./audit/internal/sim/testdata")[0].Pass

	marks := 0
	for call := range inspector.All[*ast.CallExpr](inspector.New(pass.Files)) {
		if name, ok := call.Fun.(*ast.Ident); ok && (name.Name == "possible" || name.Name == "impossible") {
			assert.Equal(t, name.Name == "possible", reached[call.Lparen], "%s", pass.Fset.Position(call.Pos()))
			marks++
		}
	}
	assert.NotZero(t, marks)
}
