package lostctx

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

// Analyzer is the lostctx rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if r.Cancel != nil || r.InScope() == nil && !isCallback(f.SSA) || r.InScope() != nil && r.InScope().IsZero() {
			continue
		}
		for e := range r.All(sim.Call) {
			made := e
			if e.Works() {
				made = e.Ctx.Root().Made
			}
			rooted := e.Effect.Has(contract.UsesRoot) || e.Works() && made != nil && made.Op == contract.Background && !outlives(r, e.Ctx)
			if rooted && waitedFor(r, e) && !isCleanup(r, e) && !linked(f) {
				pass.Report(made.Outer().Pos(), "the caller waits for work that runs on a root context, so its cancel and deadline are ignored; pass on the caller's context",
					model.At(made, "a root context is made, although the caller's is in scope"),
					model.At(e, "the caller waits for "+model.Callee(e)+", which its cancel cannot end"))
			}
		}
	}
}

// isCallback reports whether fn is a literal that a function with a context
// passes straight to a call whose error it wants.
func isCallback(fn *ssa.Function) bool {
	if fn.Parent() == nil || contract.ContextParam(fn.Parent().Signature) < 0 {
		return false
	}
	for call := range model.Instrs[*ssa.Call](fn.Parent()) {
		if contract.ReturnsError(call.Call.Signature()) && slices.ContainsFunc(call.Call.Args, func(arg ssa.Value) bool {
			closure, ok := arg.(*ssa.MakeClosure)
			return arg == fn || ok && closure.Fn == fn
		}) {
			return true
		}
	}
	return false
}

// outlives reports whether ctx or its cancel function is kept for after the call.
func outlives(r *sim.Run, ctx *sim.Context) bool {
	return sim.Any(r.All(sim.Store, sim.Return), func(e *sim.Event) bool {
		return (e == r.Return || e.Kind == sim.Store && e.Args[0].Shared()) && slices.ContainsFunc(e.Args, func(arg *sim.Value) bool {
			return arg.Find(func(v *sim.Value) bool {
				return contract.IsContext(v.Type) && v.Context().Root() == ctx.Root() || v == ctx.Cancel
			}) != nil
		})
	})
}

// waitedFor reports whether the caller waits for e, and cannot leave on cancel.
func waitedFor(r *sim.Run, e *sim.Event) bool {
	if sim.Any(e.Stack(), func(at *sim.Event) bool { return at.Op == contract.Share || at.Op == contract.Once }) {
		return false
	}
	return e.G == r.Main() || sim.Any(r.All(sim.Call, sim.Receive), func(wait *sim.Event) bool {
		return wait.G == r.Main() && wait.Joins(e.G) && len(wait.Cases) <= 1
	})
}

// isCleanup reports whether e is deferred, handles an error, closes something,
// or is a best effort with a time limit of its own.
func isCleanup(r *sim.Run, e *sim.Event) bool {
	return e.Ctx.MayEnd() && e.Err() != nil && e.Ignored() && !e.Ctx.FromCaller() && e.Ctx.Made.Outer() == e.Ctx.Made || e.IsDeferred() || e.Effect.Has(contract.ShutsDown) || contract.IsRelease(e.Callee) || r.OnErrorPath(e)
}

// linked reports whether the caller's cancel ends a root context of the function's own.
func linked(f *sim.Function) bool {
	return f.Does(func(r *sim.Run, e *sim.Event) bool {
		return e.Kind == sim.Stop && e.Target != nil && e.G != r.Main() && r.CanceledBefore(e) && r.Cancel.G == e.G
	})
}
