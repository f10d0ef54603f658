package silentcancel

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

// Analyzer is the silentcancel rule.
var Analyzer = model.Rule(doc, check)

const message = "this returns nil although a cancel has cut the work short, so a partial result looks complete; "

func check(pass *model.Pass, f *sim.Function) {
	for runs := range f.ByCancel() {
		if slices.ContainsFunc(runs, func(r *sim.Run) bool { return r.Return == nil || r.Return.Err() == nil || r.Return.Err().Cause != nil }) {
			continue
		}
		for _, r := range runs {
			ret, advice := silentReturn(r), "return the context's error"
			if ret == nil || !r.CanceledBefore(r.Return) {
				continue
			}
			if r.Cancel.Op == contract.Advance {
				advice = "return the iterator's Err"
			}
			if r.Cancel.Op == contract.Advance || storesError(r) || cutsLoopShort(f, r) && !reportsPartial(f, r) {
				pass.Report(ret.Pos(), message+advice, model.Canceled(r.Cancel), model.At(ret, "the error that is returned is nil"))
			}
		}
	}
}

// silentReturn returns the statement of the function's own that first returns a
// nil error for the cancel, if the function's result is nil too.
func silentReturn(r *sim.Run) *sim.Event {
	if !r.Return.Err().IsZero() {
		return nil
	}
	for at := range r.Cancel.Stack() {
		if ret := at.Frame.Return; ret != nil && ret.Err() != nil && ret.Err().IsZero() {
			if !ret.Frame.Own() {
				return nil // that is the callee's own bug
			}
			return ret
		}
	}
	return r.Return
}

// storesError reports whether the function records the cancellation in a field,
// and returns just because that field is set.
func storesError(r *sim.Run) bool {
	return sim.Any(r.Between(r.Cancel, r.Return, sim.Store), func(e *sim.Event) bool { return e.Args[0].Given() && e.Args[1].Wraps() }) &&
		r.Guard(r.Return, func(branch *sim.Event) bool { return branch.Args[0].Cause != nil }) != nil
}

// cutsLoopShort reports whether the cancel ends a loop that the function depends
// on, and that has an end of its own. That of a service has none.
func cutsLoopShort(f *sim.Function, r *sim.Run) bool {
	step := sim.Find(r.Cancel.Stack(), func(e *sim.Event) bool { return e.InnermostLoop() != nil || e.Frame.Fn.Synthetic != "" })
	if step == nil || !dependsOn(r, step) {
		return false
	}
	loop := step.InnermostLoop()
	if !r.Cancel.Checks() && sim.Any(r.After(r.Cancel, sim.Repeat), func(e *sim.Event) bool { return e.Loop == loop }) {
		return false // it goes on after a failure, so it does not promise to be complete
	}
	gathers := len(r.Return.Args) > 1 && r.Cancel.Ctx != nil && sim.Any(r.All(sim.Repeat), func(e *sim.Event) bool { return e.Loop == loop }) &&
		slices.ContainsFunc(r.Return.Args, func(v *sim.Value) bool {
			_, sums := v.Source.(*ssa.BinOp)
			return sums || v.Made.Calls("append")
		})
	return f.Does(func(other *sim.Run, e *sim.Event) bool {
		if other.Cancel != nil || other.Return == nil || other.Return.Err().NonZero() || e.Frame.Fn != step.Frame.Fn {
			return false
		}
		if loop == nil || gathers {
			return true
		}
		if e.Kind != sim.Branch || e.Leaves() != loop || loop.Has(e.Block) {
			return false
		}
		_, limit, counts := e.Args[0].Compares()
		return counts || limit != nil && limit.Global() == "io.EOF"
	})
}

// dependsOn reports whether the function's outcome is made of the work of the
// loop that step is in, which may be in a helper or in another goroutine.
func dependsOn(r *sim.Run, step *sim.Event) bool {
	if step.G != r.Main() {
		return sim.Any(r.All(sim.Call, sim.Receive), func(e *sim.Event) bool {
			return e.G == r.Main() && e.Joins(step.G) && (e.Kind == sim.Call && step.Frame.Own() || e.InLoop() && r.CanceledBefore(e))
		})
	}
	return step.Frame.Own() || step.Frame.Fn.Signature.Results().Len() > 0 || slices.ContainsFunc(step.Frame.Params, func(v *sim.Value) bool { return v.Literal() != nil })
}

// reportsPartial reports whether another result tells this return from that of a complete run.
func reportsPartial(f *sim.Function, r *sim.Run) bool {
	partial := r.Return.Instr.(*ssa.Return).Results
	return slices.ContainsFunc(f.Runs, func(other *sim.Run) bool {
		if other.Cancel != nil || other.Return == nil || !other.Return.Err().IsZero() {
			return false
		}
		for i, result := range other.Return.Instr.(*ssa.Return).Results[:len(partial)-1] {
			whole, fixed := result.(*ssa.Const)
			same, _ := partial[i].(*ssa.Const)
			if fixed && i > 0 && (same == nil || same.Value != whole.Value) {
				return true
			}
		}
		return false
	})
}
