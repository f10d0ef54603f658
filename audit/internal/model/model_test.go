package model

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/tools/go/analysis/analysistest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const probeDoc = `// Package probe reports what the model
// knows.
//
// It serves the tests.
package probe`

// probe answers the calls of origin and reached in the test data.
func probe(pass *Pass, f *Flow) {
	for _, n := range f.All(Call) {
		if n.Named("origin") {
			var names []string
			for _, o := range n.Args[0].Origins() {
				names = append(names, o.Verb())
			}
			slices.Sort(names)
			pass.Flag(n, "from "+strings.Join(slices.Compact(names), " "))
		}
	}
	f.Root.Entry().Walk(func(n *Node, p *Path) bool {
		if n.Named("reached") && p.Cancel != nil {
			pass.Flag(n, fmt.Sprint("canceled, forced ", p.Forced(n)))
		}
		return true
	})
}

func TestFollowsValuesAndCancelPaths(t *testing.T) {
	root, err := filepath.Abs("../../..")
	require.NoError(t, err)
	analysistest.Run(t, root, Rule(probeDoc, probe), "./audit/internal/model/testdata")
}

func TestStaysWithinItsBoundsOnExplosiveCode(t *testing.T) {
	// Inlined in full, f0 would have 4^40 calls, and each function has 2^30 paths.
	var src strings.Builder
	src.WriteString("package big\nimport \"context\"\nfunc f40(context.Context, [30]bool) {}\n")
	for i := range 40 {
		fmt.Fprintf(&src, "func f%d(ctx context.Context, b [30]bool) {\n", i)
		for j := range 30 {
			fmt.Fprintf(&src, "if b[%d] { println() }\n", j)
		}
		src.WriteString(strings.Repeat(fmt.Sprintf("f%d(ctx, b)\n", i+1), 4) + "}\n")
	}
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module big\ngo 1.26\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "big.go"), []byte(src.String()), 0o600))

	flows := 0
	analysistest.Run(t, dir, Rule(probeDoc, func(_ *Pass, f *Flow) {
		flows++
		steps := 0
		f.Root.Entry().Walk(func(*Node, *Path) bool { steps++; return true })
		assert.LessOrEqual(t, f.size, maxNodes)
		assert.LessOrEqual(t, steps, maxSteps)
	}), ".")
	assert.Equal(t, 41, flows)
}

func TestRuleTakesItsNameAndSummaryFromTheDoc(t *testing.T) {
	a := Rule(probeDoc, probe)
	assert.Equal(t, "probe", a.Name)
	assert.Equal(t, "report what the model knows\n\nIt serves the tests.", a.Doc)
}

func TestSaysMatchesWholeWords(t *testing.T) {
	for _, name := range []string{"Unlock", "RUnlock", "unlockAll", "try_unlock", "TCPUnlock2", `"SELECT UNLOCK(1)"`} {
		assert.True(t, Says(name, "unlock"), name)
	}
	for _, name := range []string{"", "Unlocked", "Lock", "funlock", "é"} {
		assert.False(t, Says(name, "unlock"), name)
	}
}

func TestSummarySurvivesEncoding(t *testing.T) {
	funcs := []*Func{
		{Key: "p.F", Instrs: []Instr{
			{Op: Entry, Succs: []int32{300}},
			{Op: Try, Name: "é", Index: 7, Type: Type{"p.F", Cursor | Context}, Operands: []int32{0, 1}, Callee: 2, Method: true},
		}},
		{Key: "p.F$1", Yield: true, Instrs: []Instr{{Op: Call, Name: "é", Deferred: true}}},
	}
	assert.Equal(t, funcs, encode(funcs).decode())
}
