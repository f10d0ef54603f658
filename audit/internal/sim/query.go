package sim

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// Abandons reports whether the run's cancel ends a select in which another
// goroutine was waiting to hear from g.
func (r *Run) Abandons(g *Goroutine) bool {
	wait := r.Cancel
	if wait == nil || wait.G == g || g.Start == nil || g.Managed || g.Start.Index > wait.Index {
		return false
	}
	return Any(r.All(Send, Close, Blocked), func(e *Event) bool {
		signal := e.Kind == Close && wait.Offers(e.Args[0]) || slices.ContainsFunc(e.Cases, func(c Case) bool { return c.Sent != nil && wait.Offers(c.Chan) })
		return signal && (e.G == g || Any(r.All(Call), func(join *Event) bool { return join.G == e.G && join.Joins(g) }))
	}) || Any(r.All(Receive), func(e *Event) bool { // g may have chosen another case
		return e.G == g && slices.ContainsFunc(e.Cases, func(c Case) bool { return c.Sent != nil && wait.Offers(c.Chan) })
	})
}

// MayJoin reports whether, between the cancel and e, the goroutine of e waits for
// something that the run does not explain. That may be a wait for the others.
func (r *Run) MayJoin(e *Event) bool {
	return Any(r.Between(r.Cancel, e, Call, Receive), func(wait *Event) bool {
		return wait.G == e.G && (wait.MayBlock() && wait.Peer == nil && !wait.Ended || wait.Effect.Has(contract.Joins) && (wait.Op != contract.Wait || wait.Args[0].Shared()))
	})
}

// Joins reports whether e waits for something that g does.
func (e *Event) Joins(g *Goroutine) bool {
	return e.Kind == Receive && e.Peer != nil && e.Peer.G == g || e.Kind == Call && e.Op == contract.Wait && slices.Contains(e.Args[0].Members(), g)
}

// Guard returns a branch that matches, and that e would not have happened
// without, in the function of e or in a caller. It returns nil if there is none.
func (r *Run) Guard(e *Event, match func(branch *Event) bool) *Event {
	for _, branch := range slices.Backward(r.Events[:e.Index]) {
		if branch.Kind == Branch && len(branch.Block.Preds) == 1 && match(branch) {
			if step := e.In(branch.Frame); step != nil && step.Index > branch.Index && branch.Block.Dominates(step.Instr.Block()) {
				return branch
			}
		}
	}
	return nil
}

// OnErrorPath reports whether e happens only because some error is not nil.
func (r *Run) OnErrorPath(e *Event) bool {
	return r.Guard(e, func(branch *Event) bool {
		x, _, _ := branch.Args[0].Compares()
		return x != nil && contract.IsError(x.Type) && x.NonZero()
	}) != nil
}

// Leaves returns the loop that the branch e can leave, or nil.
func (e *Event) Leaves() *Loop {
	if loop, succs := e.InnermostLoop(), e.Instr.Block().Succs; loop != nil && loop.Has(succs[0]) != loop.Has(succs[1]) {
		return loop
	}
	return nil
}

// Ignored reports whether the code ignores all the results of the call e.
func (e *Event) Ignored() bool {
	call, ok := e.Instr.(*ssa.Call)
	return !ok || len(*call.Referrers()) == 0
}

// Opened returns the resource that e opens, or nil if there is none or the call failed.
func (e *Event) Opened() *Value {
	if e.Kind != Call || !e.Effect.Has(contract.Opens) || len(e.Results) == 0 {
		return nil
	}
	return e.Succeeded()
}

// Succeeded returns the first result of the call e, or nil if the call failed.
func (e *Event) Succeeded() *Value {
	if err := e.Err(); e.Results[0].IsZero() || err != nil && err.NonZero() {
		return nil
	}
	return e.Results[0]
}

// Releases reports whether e may release the resource v. Any method that
// neither takes nor gives anything but an error may, unless the table knows it.
func (e *Event) Releases(v *Value) bool {
	recv := e.Receiver()
	if recv == nil || !recv.Within(v) && !recv.Holds(v) {
		return e.Kind == Call && e.Target != nil && e.Target.Made == v.Made // a function that came with it
	}
	sig := e.Callee.Signature()
	bare := sig.Params().Len() == 0 || sig.Params().Len() == 1 && contract.ContextParam(sig) == 0
	givesNothing := sig.Results().Len() == 0 || sig.Results().Len() == 1 && contract.ReturnsError(sig)
	return e.Op == contract.Advance && e.Results[0].IsZero() ||
		contract.IsRelease(e.Callee) && (e.Kind == Call || recv == v) ||
		e.Kind == Call && bare && givesNothing && (e.Callee.Name() == "Commit" || !e.Effect.Has(contract.Listed))
}

// Leaks reports whether the resource that e opens is neither released nor given away in the run.
func (r *Run) Leaks(e *Event) bool {
	v := e.Opened()
	if v == nil || v.escaped || e.Effect.Has(contract.SelfCloses) && e.Ctx.End() != nil {
		return false
	}
	for _, other := range e.Results[1:] {
		if other.escaped && contract.IsFunc(other.Type) {
			return false
		}
	}
	// Unknown code that is given the error may find that the call has failed.
	err := e.Err()
	return !Any(r.After(e, Call, Enter), func(later *Event) bool {
		return later.Releases(v) || err != nil && !err.IsZero() && later.Kind == Call && slices.Contains(later.Args, err)
	})
}

// Exits reports whether the return of f's function ends the program.
func (f *Function) Exits() bool {
	return f.SSA.Name() == "main" && f.SSA.Pkg != nil && f.SSA.Pkg.Pkg.Name() == "main" && f.SSA.Signature.Recv() == nil
}

// Interrupted reports whether the run's cancel is a signal to the process, so
// that the program is about to end.
func (r *Run) Interrupted() bool {
	source := r.Cancel.Ctx.Source()
	return source != nil && source.Made.Calls("os/signal.NotifyContext") || slices.ContainsFunc(r.Cancel.Cases, func(c Case) bool {
		return contract.TypeName(elem(c.Chan.Type)) == "os.Signal"
	})
}

// FromServe reports whether v is computed from the error with which a server
// stops. That is left over only once, when the program is ending.
func (v *Value) FromServe() bool {
	return v.Origin(func(v *Value) bool { return v.Made != nil && contract.IsServe(v.Made.Callee) }) != nil
}

// MadeUnder reports whether v comes from a call that was given ctx, or a context derived from it.
func (v *Value) MadeUnder(ctx *Context) bool {
	return v.Origin(func(v *Value) bool { return v.Made != nil && v.Made.Ctx.Under(ctx) }) != nil
}

// InScope returns the context of the root function's caller, or nil if it has
// no context parameter or request that it can use.
func (r *Run) InScope() *Value {
	for i, p := range r.Root.Fn.Params {
		if (contract.IsContext(p.Type()) || contract.IsRequest(p.Type())) && p.Object().Name() != "" && p.Object().Name() != "_" {
			return r.Root.Params[i]
		}
	}
	return nil
}
