package requestctx

import (
	_ "embed"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the requestctx rule.
var Analyzer = model.Rule(doc, check)

const message = "this background work uses the request's context, which is canceled when the handler returns, so it is cut short; " +
	"give it context.WithoutCancel(ctx) with a timeout of its own"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if r.Return == nil || r.CanceledBefore(r.Return) {
			continue
		}
		returns := model.At(r.Return, "the handler returns without waiting, and net/http cancels the request's context")
		for e := range r.All(sim.Call, sim.Send, sim.Store) {
			switch {
			case e.Works() && ofRequest(e.Ctx) && e.Index > r.Return.Index && !e.G.Managed, e.Works() && ofRequest(e.Ctx) && e.G.Start.Calls("time.AfterFunc"):
				if start := outermost(e.G).Start; !waitsAfter(f, start) && !followsRequest(f, start) && !stoppedByHandler(r, e.Ctx) {
					pass.Report(e.Outer().Pos(), message, model.At(start, "the work starts in the background"), returns,
						model.At(e, model.Callee(e)+" is given that context, and is cut short"+model.Assumption(e)))
				}
			case e.G == r.Main() && queues(pass, e) && !waitsAfter(f, e):
				pass.Report(e.Outer().Pos(), message, model.At(e, "work that holds the request's context is queued"), returns)
			}
		}
	}
}

func ofRequest(ctx *sim.Context) bool { return ctx != nil && ctx.Root().Request }

// stoppedByHandler reports whether the handler has made ctx only to cancel it, and has done so.
func stoppedByHandler(r *sim.Run, ctx *sim.Context) bool {
	stop := ctx.End()
	return stop != nil && stop.Target != nil && stop.G == r.Main() && stop.Ctx.Made.Op == contract.WithCancel
}

// outermost returns the goroutine that the handler itself started, and that led to g.
func outermost(g *sim.Goroutine) *sim.Goroutine {
	for g.Start.G.Start != nil {
		g = g.Start.G
	}
	return g
}

// waitsAfter reports whether, in some run, the handler waits or loops after the
// step start. Then the work is not meant to outlive it.
func waitsAfter(f *sim.Function, start *sim.Event) bool {
	return f.Does(func(r *sim.Run, e *sim.Event) bool {
		return e.Instr == start.Instr && e.Kind == start.Kind && sim.Any(r.After(e), func(later *sim.Event) bool {
			switch {
			case later.G != r.Main():
				return false
			case later.Kind == sim.Repeat:
				return e.In(later.Frame) == nil || !later.Loop.Has(e.In(later.Frame).Instr.Block())
			}
			return later.Kind != sim.Send && later.MayBlock() || later.Effect.Has(contract.Joins|contract.Reads) || later.Calls("io.Copy")
		})
	})
}

// followsRequest reports whether the goroutine that start starts has a case of
// its own for the request's end.
func followsRequest(f *sim.Function, start *sim.Event) bool {
	return f.Does(func(_ *sim.Run, e *sim.Event) bool {
		return e.G.Start != nil && e.G.Start.Instr == start.Instr && e.InLoop() && e.MayBlock() &&
			slices.ContainsFunc(e.Cases, func(c sim.Case) bool { return ofRequest(c.Chan.DoneOf()) }) && slices.ContainsFunc(e.Cases, func(c sim.Case) bool {
			return c.Chan.IsTimer() && c.Chan.Made != nil && c.Chan.Made.Op != contract.After
		})
	})
}

// queues reports whether e puts work that holds the request's context on a
// channel, or at the end of a slice, that outlives the handler.
func queues(pass *model.Pass, e *sim.Event) bool {
	if e.Kind == sim.Call || !e.Args[0].Given() || e.Kind == sim.Store && (!e.Args[1].Made.Calls("append") || !e.Args[1].From[0].Given()) {
		return false
	}
	task := e.Args[1]
	if task.Find(func(v *sim.Value) bool { return contract.IsContext(v.Type) && ofRequest(v.Context()) }) == nil {
		return false
	}
	if task.Literal() == nil {
		return true
	}
	for call := range model.Instrs[*ssa.Call](task.Literal()) {
		if pass.Effects.OfCall(&call.Call).Effect.Has(contract.Watches) {
			return true
		}
	}
	return false
}
