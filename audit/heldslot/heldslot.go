package heldslot

import (
	_ "embed"
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the heldslot rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call, sim.Receive) {
			job := e.G.Start
			if what := waits(e); what != "" && job.Calls("belay/pool.Do", "belay/pool.Inline", "belay/pool.Submit") && !isLimit(pass, job) {
				pass.Report(inJob(e).Pos(), "this "+what+" holds the job's slot, so other jobs queue behind an idle worker; "+
					"move it into pool.Blocking, unless the pool is there to limit such waits",
					model.At(job, "the job is given to the pool"), model.At(e, "it waits here, and keeps its slot"))
			}
		}
	}
}

// inJob returns the step of the job's own function that leads to e, since a
// helper may have other callers, which hold no slot.
func inJob(e *sim.Event) *sim.Event {
	return sim.Find(e.Stack(), func(at *sim.Event) bool { return at.Parent == e.G.Start || at.Parent.Parent == e.G.Start })
}

// isLimit reports whether the pool of a job is there to limit how many such
// waits there are at once: the package gives it a number of workers that is
// neither one nor taken from the number of processors.
func isLimit(pass *model.Pass, job *sim.Event) bool {
	return slices.ContainsFunc(pass.Aliases.Of(job.Args[1].Source).Sources, func(source ssa.Value) bool {
		call, _ := model.Enclosing[*ast.CallExpr](pass, source.Pos())
		if call == nil {
			return false
		}
		for n := range ast.Preorder(call) {
			if field, ok := n.(*ast.KeyValueExpr); ok && types.ExprString(field.Key) == "Workers" {
				workers := types.ExprString(field.Value)
				return workers != "1" && !strings.Contains(workers, "runtime.")
			}
		}
		return false
	})
}

// waits names the kind of wait that e is, if it is one.
func waits(e *sim.Event) string {
	switch {
	case e.Effect.Has(contract.Sleeps), e.Kind == sim.Receive && e.Args[0].IsTimer() && e.MayBlock() && !slices.ContainsFunc(e.Cases, func(c sim.Case) bool {
		return !c.Chan.IsTimer() && c.Chan.DoneOf() == nil
	}):
		return "sleep"
	case e.Effect.Has(contract.Network), e.Calls("io.ReadAll", "io.ReadFull", "io.Copy") && slices.ContainsFunc(e.Args, isRemote):
		return "network wait"
	}
	return ""
}

// isRemote reports whether v is a connection or the body of a response.
func isRemote(v *sim.Value) bool {
	return slices.Contains([]string{"net.Conn", "net.TCPConn"}, contract.TypeName(v.Type)) || v.Field != nil && contract.TypeName(v.Root().Type) == "net/http.Response"
}
