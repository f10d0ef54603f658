package heldslot

import (
	_ "embed"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/effect"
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
			if what := waits(e); what != "" && job.Calls("belay/pool.Do", "belay/pool.Inline", "belay/pool.Submit") && isForComputing(pass, job.Args[1]) {
				pass.Report(inJob(e).Pos(), "this "+what+" holds the job's slot, so other jobs queue behind an idle worker; "+
					"move it into pool.Blocking",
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

// isForComputing reports whether the package makes the pool with one worker, or
// with a number taken from that of the processors. Any other pool may be there
// to limit how many waits there are at once.
func isForComputing(pass *model.Pass, pool *sim.Value) bool {
	class := pass.Aliases.Of(pool.Source)
	return len(class.Sources) > 0 && !slices.ContainsFunc(class.Sources, func(source ssa.Value) bool {
		made, ok := source.(*ssa.Call)
		return !ok || !calls(made, "belay/pool.New") || !sizedForComputing(made.Call.Args[0])
	})
}

// sizedForComputing is like isForComputing, for a pool.Config.
func sizedForComputing(config ssa.Value) bool {
	load, ok := config.(*ssa.UnOp)
	if !ok {
		_, zero := config.(*ssa.Const)
		return zero
	}
	variable, ok := load.X.(*ssa.Alloc)
	if !ok {
		return false
	}
	for store := range model.Instrs[*ssa.Store](variable.Parent()) {
		field, ok := store.Addr.(*ssa.FieldAddr)
		setsWorkers := ok && field.X == variable && alias.Field(variable.Type(), field.Field).Name() == "Workers"
		if n, ok := store.Val.(*ssa.Const); setsWorkers && (!ok || n.Int64() > 1) && !countsProcessors(store.Val) || store.Addr == variable {
			return false
		}
	}
	return true
}

func countsProcessors(n ssa.Value) bool {
	if op, ok := n.(*ssa.BinOp); ok {
		return countsProcessors(op.X) || countsProcessors(op.Y)
	}
	call, ok := n.(*ssa.Call)
	return ok && calls(call, "runtime.NumCPU", "runtime.GOMAXPROCS")
}

func calls(call *ssa.Call, names ...string) bool {
	fn := effect.Callee(&call.Call)
	return fn != nil && slices.Contains(names, contract.Name(fn))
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
