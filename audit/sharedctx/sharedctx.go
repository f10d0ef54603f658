package sharedctx

import (
	_ "embed"
	"go/types"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the sharedctx rule.
var Analyzer = model.Rule(doc, check)

const advice = "; give it context.WithoutCancel(ctx) with a timeout of its own"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call, sim.Receive) {
			if !e.Ctx.FromCaller() || !e.Works() && e != r.Cancel {
				continue
			}
			shared := sim.Find(e.Stack(), func(at *sim.Event) bool {
				return at.Op == contract.Share || at.Op == contract.Once || at.Op == contract.OnceFunc
			})
			fails := model.At(e, "that caller cancels, so "+model.Callee(e)+" is cut short"+model.Assumption(e))
			if e.Checks() {
				fails = model.Canceled(e)
			}
			switch {
			case shared == nil || e.G != shared.G && shared.Op == contract.Once:
			case shared.Op == contract.Share:
				if shared.Args[0].Shared() && !retries(f, shared) && pass.First(shared.Instr) {
					pass.Report(e.Outer().Pos(), "this work is shared by many callers but runs on the first one's context, so that caller's cancel fails the others"+advice,
						model.At(shared, "the first caller starts the shared call, and others join it"), fails, model.At(shared, "every caller gets that failure"))
				}
			case e == r.Cancel && e.Ctx.Source() == e.Ctx.Root() && cachesFailure(f, r, shared) && pass.First(shared.Instr):
				pass.ReportAs(makesAValue(f, shared), e.Outer().Pos(), "this work runs once but on the first caller's context, so that caller's cancel is remembered for good"+advice+", or keep only a success",
					model.At(shared, "the first caller runs the function"), fails, model.At(shared, "later callers skip the function, and are left with that failure"))
			}
		}
	}
}

// retries reports whether the caller tells a cancellation from other errors of
// the shared call, as it would to try again.
func retries(f *sim.Function, shared *sim.Event) bool {
	return shared.InLoop() || f.Does(func(_ *sim.Run, e *sim.Event) bool {
		return e.Op == contract.ErrorsIs && e.Frame.Fn == shared.Frame.Fn && strings.HasPrefix(e.Args[1].Global(), "context.")
	})
}

// cachesFailure reports whether once outlives the call, is not reset, and keeps the
// outcome of the failed call for later callers. One that closes something is a
// shutdown, which is meant to run on its caller's context.
func cachesFailure(f *sim.Function, r *sim.Run, once *sim.Event) bool {
	if once.Op == contract.OnceFunc {
		return once.Results[0].Escaped()
	}
	if method, ok := once.Frame.Fn.Object().(*types.Func); ok && (contract.IsRelease(method) || contract.IsShutdown(method)) {
		return false
	}
	resets := func(e *sim.Event) bool {
		return once.Args[0].Within(e.Args[0]) || e.Args[0].Field != nil && e.Args[0].Field == once.Args[0].Field
	}
	inside := func(e *sim.Event) bool {
		return sim.Any(e.Stack(), func(at *sim.Event) bool { return at.Instr == once.Instr })
	}
	if !once.Args[0].Shared() || sim.Any(r.After(r.Cancel, sim.Store), resets) || f.Does(func(_ *sim.Run, e *sim.Event) bool {
		stops := e.Kind == sim.Call && e.Target != nil && contract.TypeName(e.Target.Type) == "context.CancelFunc"
		return inside(e) && e.Deferred == nil && (e.Kind == sim.Close && !e.IsDeferred() && !afterFailure(e, r.Cancel) || stops || e.Effect.Has(contract.ShutsDown))
	}) {
		return false
	}
	return f.Does(func(_ *sim.Run, e *sim.Event) bool {
		return e.Kind == sim.Store && e.Args[0].Shared() && inside(e) && e.Args[1].Origin(func(v *sim.Value) bool {
			return v.Made != nil && v.Made.Instr == r.Cancel.Instr || v.Cause != nil
		}) != nil
	})
}

// makesAValue reports whether the function of once keeps more than an error. One
// that does not is as likely to be a shutdown as a start.
func makesAValue(f *sim.Function, once *sim.Event) bool {
	return once.Op == contract.OnceFunc || f.Does(func(_ *sim.Run, e *sim.Event) bool {
		return e.Kind == sim.Store && e.Args[0].Shared() && e.Outer().Parent != nil && e.Outer().Parent.Instr == once.Instr && !contract.IsError(e.Args[1].Type)
	})
}

// afterFailure reports whether e comes later in the source than the failed call.
func afterFailure(e, failed *sim.Event) bool { return e.Outer().Pos() > failed.Outer().Pos() }
