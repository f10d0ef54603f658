package deadcleanup

import (
	_ "embed"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the deadcleanup rule.
var Analyzer = model.Rule(doc, check)

const whenDeferred = "may have ended by the time the deferred call runs"

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for step := range r.All(sim.Call, sim.Receive) {
			if r.Cancel == nil && step.Works() && step.Effect.Has(contract.Fails) && !step.Ended {
				checkUnnoticed(pass, r, step)
			}
			e := failure(step)
			if e == nil || step == r.Cancel {
				continue
			}
			end := step.Ctx.End()
			if end.Kind == sim.Stop && end.Target != nil && end.G == e.G && r.Cancel == nil && end.Frame.Own() && !isDeliberate(r, end) {
				report(pass, true, e.Outer(), e, "has already ended", model.At(end, "the context's cancel function is called"))
			}
			if end == r.Cancel {
				checkAfterCancel(pass, f, r, e)
			}
		}
	}
}

// checkUnnoticed reports the call e if its context ends in a way that no step of
// the run sees: by a cancel function kept in a field, or while the caller's own
// function runs between a defer statement and its call.
func checkUnnoticed(pass *model.Pass, r *sim.Run, e *sim.Event) {
	at := e.Outer()
	if usesResult(at) || isQuery(e) || describes(e) || closesAnyway(r, at, e) {
		return
	}
	for call := range r.All(sim.Call) {
		if call.Target == nil || call.G != e.G || call.Index > at.Index || !call.Frame.Own() {
			continue
		}
		switch {
		case cancels(pass, call.Target, e.Ctx.Root().Value):
			report(pass, true, at, e, "has already ended", model.At(call, "the context's cancel function is called"))
		case at.Deferred != nil && at.Deferred.Index < call.Index && e.Ctx.FromCaller() && slices.Contains(r.Root.Params, call.Target) && call.Err() != nil:
			report(pass, isNeeded(r, e), at, e, whenDeferred, model.At(at.Deferred, "the call is deferred"), model.At(call, "the context is canceled while this call runs"))
		}
	}
}

// cancels reports whether fn and ctx are fields of one struct, and the package
// sets them only to the results of one call.
func cancels(pass *model.Pass, fn, ctx *sim.Value) bool {
	if ctx == nil || ctx.Field == nil || fn.Field == nil || ctx.Owner.Owner != fn.Owner.Owner {
		return false
	}
	fns, contexts := pass.Aliases.OfField(fn.Field), pass.Aliases.OfField(ctx.Field)
	return len(fns.Sources) == 1 && slices.Equal(fns.Sources, contexts.Sources) && contract.TypeName(fn.Type) == "context.CancelFunc"
}

// isDeliberate reports whether stop is meant to make later calls fail: it
// cancels a context as soon as that is made, or in answer to an error.
func isDeliberate(r *sim.Run, stop *sim.Event) bool {
	return stop.Ctx.Made.Op == contract.WithCancel && stop.Index == stop.Ctx.Made.Index+1 || r.OnErrorPath(stop)
}

// failure returns the call that fails because step finds its context ended, or nil.
func failure(step *sim.Event) *sim.Event {
	call := step
	if step.Checks() && !step.Frame.Own() && step.Frame.Return != nil && step.Frame.Return.Err() != nil && step.Frame.Return.Err().NonZero() {
		call = step.Frame.Entry
	} else if !step.Works() {
		return nil
	}
	if !step.Ended || !call.Effect.Has(contract.Fails) || describes(call) {
		return nil
	}
	return call
}

// checkAfterCancel reports the failing call e if it is a cleanup: a call that is
// made for its effect alone, and because of the cancel or in spite of it.
func checkAfterCancel(pass *model.Pass, f *sim.Function, r *sim.Run, e *sim.Event) {
	noticed := r.Noticed(e.G)
	if noticed == nil || noticed.Index >= e.Index {
		noticed = r.Cancel // which another goroutine may have passed on as an error
	}
	// first is the outermost call, of those that lead to e, to be made after the cancel.
	var first *sim.Event
	for at := range e.Stack() {
		if at.Index > noticed.Index && at.G == e.G {
			first = at
		}
	}
	at := e.Outer()
	if first == nil || !first.Frame.Own() || usesResult(first) || isQuery(e) || closesAnyway(r, at, e) || ownsContext(first, r.Cancel.Ctx) {
		return
	}
	switch {
	case first.Deferred != nil && f.Exits() && r.Cancel.Ctx.Source().HasDeadline(): // the time limit of the whole program
	case first.Deferred != nil:
		always := len(noticed.Cases) == 1 && noticed.MayBlock() // the function waits for nothing but the cancel
		report(pass, always || isNeeded(r, e), at, e, whenDeferred, model.At(first.Deferred, "the call is deferred"), model.Canceled(noticed))
	case noticed.Checks() && hasOwnLimit(noticed.Ctx, e.Ctx): // a fallback after a timeout
	case noticed.G == e.G && noticed.Checks() && !contract.ReturnsError(helper(noticed)) && (onlyAfterCancel(f, first) || followsWait(noticed, first, e)):
		report(pass, true, at, e, "has already ended", model.Canceled(noticed))
	default:
		if branch := undoes(r, noticed, first, e); branch != nil {
			checked := noticed.Checks() && noticed.Frame.Own() // the function has made the error of the cancel itself
			sure := isNeeded(r, e) && branch.Frame.Return.Err() != nil && (checked || hasSomethingToUndo(r, first))
			report(pass, sure, at, e, "may have ended, which can be the very reason for the cleanup", model.Canceled(noticed), model.At(branch, "the error path is taken"))
		}
	}
}

// isNeeded reports whether the failure of e, on some paths only, is known to leave
// something behind. That of a shutdown only cuts a wait short, a Close frees what it
// holds anyway, and a transaction is rolled back. A call whose code is out of sight
// must hand back what an earlier call on its receiver gave.
func isNeeded(r *sim.Run, e *sim.Event) bool {
	if e.Effect.Has(contract.ShutsDown) || contract.IsShutdown(e.Callee) || contract.IsRelease(e.Callee) && e.Callee.Name() == "Close" ||
		e.Receiver() != nil && contract.TypeName(e.Receiver().Type) == "database/sql.Tx" {
		return false
	}
	return !e.Effect.Has(contract.Assumed|contract.Relays) || handsBack(r, e)
}

// handsBack reports whether e is given what another method of its receiver returned before the cancel.
func handsBack(r *sim.Run, e *sim.Event) bool {
	recv := e.Receiver()
	given := func(v *sim.Value) bool {
		if !obtained(r, v) || v.Made.Callee == e.Callee {
			return false
		}
		from := v.Made.Receiver()
		return from == recv || from != nil && from.Field != nil && from.Field == recv.Field
	}
	return recv != nil && slices.ContainsFunc(e.Args[1:], func(arg *sim.Value) bool {
		return arg.Context() == nil && arg.Find(func(v *sim.Value) bool { return v.Origin(given) != nil }) != nil
	})
}

// hasSomethingToUndo reports whether the call works on what an earlier step
// obtained. What a library in the table returns is ended by its context anyway.
func hasSomethingToUndo(r *sim.Run, call *sim.Event) bool {
	recv := call.Receiver()
	return handsBack(r, call) || recv != nil && obtained(r, recv) && !recv.Made.Effect.Has(contract.Listed)
}

// obtained reports whether v is the result of work with a context, done before the cancel.
func obtained(r *sim.Run, v *sim.Value) bool {
	return v.Made != nil && v.Made.Works() && !r.CanceledBefore(v.Made)
}

// report reports e, as a part of at. A function value may be a hook that is only told of the cancel.
func report(pass *model.Pass, sure bool, at, e *sim.Event, when string, witness ...model.Step) {
	pass.ReportAs(sure && e.Target == nil, at.Pos(), "this cleanup is given a context that "+when+", so it fails when it is needed; give it context.WithoutCancel(ctx) with a timeout of its own",
		append(witness, model.At(e, model.Callee(e)+" is given the ended context, and fails"+model.Assumption(e)))...)
}

// helper returns the signature of the helper in which e happens, which is empty if there is none.
func helper(e *sim.Event) *types.Signature {
	if call := e.Outer(); call != e && call.Body != nil {
		return call.Body.Fn.Signature
	}
	return new(types.Signature)
}

// usesResult reports whether the code uses a result of the call, other than its error.
func usesResult(e *sim.Event) bool {
	call, ok := e.Instr.(*ssa.Call)
	return ok && slices.ContainsFunc(*call.Referrers(), func(use ssa.Instruction) bool {
		result, ok := use.(*ssa.Extract)
		return ok && !contract.IsError(result.Type()) && len(*result.Referrers()) > 0
	})
}

// isQuery reports whether e is made for what it returns, or only to be told of the cancel.
func isQuery(e *sim.Event) bool {
	readsStream := e.Effect.Has(contract.Listed) && e.Effect.Has(contract.Borrows) && contract.ContextParam(e.Callee.Signature()) < 0
	return readsStream || usesResult(e) || slices.ContainsFunc(e.Args, (*sim.Value).Wraps)
}

// describes reports whether e only makes an error that says why a context has
// ended: it is given nothing but contexts and errors, and its result is used.
func describes(e *sim.Event) bool {
	return e.Callee != nil && !e.Ignored() && !e.Effect.Has(contract.Network) && !slices.ContainsFunc(e.Args, func(v *sim.Value) bool {
		return v.Context() == nil && !contract.IsError(v.Type)
	})
}

// closesAnyway reports whether the context of e is only for a goodbye message:
// e is a Close whose code is out of sight, or the helper that at calls goes on
// to close something, or to call the same receiver without a context.
func closesAnyway(r *sim.Run, at, e *sim.Event) bool {
	if e.Effect.Has(contract.Assumed) && contract.IsRelease(e.Callee) && e.Callee.Name() == "Close" {
		return true
	}
	return (at != e || e.Kind == sim.Enter) && sim.Any(r.After(e, sim.Call, sim.Enter), func(later *sim.Event) bool {
		finishes := later.Frame == e.Frame && len(later.Args) == 1 && later.Args[0] == e.Receiver()
		return later.Under(at) && later.Ctx == nil && (finishes || later.Kind == sim.Call && contract.IsRelease(later.Callee))
	})
}

// ownsContext reports whether ctx comes from a method of the receiver of call.
// Its end then means that the receiver has been closed.
func ownsContext(call *sim.Event, ctx *sim.Context) bool {
	made := ctx.Root().Made
	return made != nil && len(made.Args) == 1 && call.Receiver() != nil && made.Receiver().Within(call.Receiver())
}

// hasOwnLimit reports whether wait has a deadline that does not apply to ctx.
func hasOwnLimit(wait, ctx *sim.Context) bool {
	return wait != nil && !ctx.Under(wait) && (wait.HasDeadline() || hasOwnLimit(wait.Parent, ctx))
}

// onlyAfterCancel reports whether no run makes the call before a context has ended.
func onlyAfterCancel(f *sim.Function, call *sim.Event) bool {
	return f.Complete && !f.Does(func(r *sim.Run, e *sim.Event) bool {
		return e.Instr == call.Instr && e.Frame.Fn == call.Frame.Fn && e.Callee == call.Callee && (!r.CanceledBefore(e) || r.Cancel.Ctx == nil)
	})
}

// followsWait reports whether first comes after a wait that the cancel is meant
// to end: a loop of the same function, or a select before a known shutdown. A
// wait for nothing but time is a pause, or a poll that the context puts a limit on.
func followsWait(noticed, first, e *sim.Event) bool {
	if noticed.Frame != first.Frame || !noticed.MayBlock() || len(noticed.Cases) > 1 && !slices.ContainsFunc(noticed.Cases, func(c sim.Case) bool {
		return c.Sent == nil && !c.Chan.IsTimer() && c.Chan != noticed.Args[0]
	}) {
		return false
	}
	return e.Effect.Has(contract.ShutsDown) || noticed.InnermostLoop() != nil && first.InnermostLoop() == nil
}

// undoes returns the branch by which the cancellation error leads to first, if
// the function goes on to fail with that error. A retry or a fallback would
// replace the error, and a report would be given it or a message made for it.
func undoes(r *sim.Run, noticed, first, e *sim.Event) *sim.Event {
	fromCancel := func(v *sim.Value) bool { return v.Cause != nil && v.Cause.Index < first.Index }
	reports := func(call *sim.Event) bool {
		return slices.ContainsFunc(call.Args, func(arg *sim.Value) bool {
			return isMessage(arg, noticed) || arg.Find(func(v *sim.Value) bool { return v.Origin(fromCancel) != nil }) != nil
		})
	}
	branch := r.Guard(first, func(branch *sim.Event) bool { return fromCancel(branch.Args[0]) })
	if branch == nil || branch.Frame.Return == nil || e.Callee != nil && e.Callee == noticed.Callee || reports(first) || reports(e) {
		return nil
	}
	ret := branch.Frame.Return
	if !branch.Block.Dominates(ret.Instr.Block()) || ret.Err() != nil && ret.Err().Origin(fromCancel) == nil && ret.Err().Find(fromCancel) == nil {
		return nil
	}
	return branch
}

// isMessage reports whether v is an object that the program's own code has made
// since the failure. What undoes an earlier step refers to what was there before.
func isMessage(v *sim.Value, failure *sim.Event) bool {
	if v.Made == nil || v.Made.Index < failure.Index || v.Made.Effect.Has(contract.Listed) || v.Made.Callee == nil || v.Context() != nil {
		return false
	}
	_, basic := v.Type.Underlying().(*types.Basic)
	return !basic
}
