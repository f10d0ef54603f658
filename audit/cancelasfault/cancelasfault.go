package cancelasfault

import (
	"cmp"
	_ "embed"
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the cancelasfault rule.
var Analyzer = model.Rule(doc, check)

const advice = "; return ctx.Err() first if it is not nil"

func check(pass *model.Pass, f *sim.Function) {
	for runs := range f.ByCancel() {
		for _, r := range runs {
			failed := r.Cancel
			if !failed.Works() || !failed.Ctx.FromCaller() || failed.Ctx.Source() != failed.Ctx.Root() || slices.ContainsFunc(runs, recognizes) {
				break
			}
			if mark := sim.Find(r.After(failed, sim.Store, sim.Call), func(e *sim.Event) bool { return marks(r, e) }); mark != nil {
				pass.Report(mark.Outer().Pos(), "the caller's own cancel is recorded here as a failure of the other side"+advice,
					model.Canceled(failed), model.At(mark, "the failure is held against the callee, with no look at the context"))
			} else if hides(r) {
				pass.Report(r.Return.Pos(), "after the caller's own cancel every attempt fails, and this error blames the other side and hides the cancel"+advice,
					model.Canceled(failed), model.At(failed.Outer(), "the loop goes on to the next, which fails in the same way"),
					model.At(r.Return, "the error that is returned does not include the cancellation"))
			}
		}
	}
}

// recognizes reports whether the run tells the cancel from other failures, or may.
func recognizes(r *sim.Run) bool {
	return r.Cancel.G.Cut && r.Return == nil && !sim.Any(r.After(r.Cancel), func(e *sim.Event) bool { return e.Kind == sim.Repeat }) ||
		sim.Any(r.After(r.Cancel, sim.Call, sim.Receive, sim.Branch), func(e *sim.Event) bool {
			if e.Kind != sim.Branch {
				return e.Checks() && e.Ended
			}
			_, target, _ := e.Args[0].Compares()
			return target != nil && strings.HasPrefix(target.Global(), "context.")
		})
}

// hides reports whether the function tries again after the cancel, and then
// returns an error that has nothing of the cancel in it.
func hides(r *sim.Run) bool {
	if r.Return == nil || r.Return.Err() == nil || !r.Return.Err().NonZero() || r.Return.Err().Wraps() || r.Return.Err().Outside && r.Return.Err().Cause != nil {
		return false
	}
	if slices.ContainsFunc(append(slices.Clip(r.Return.Err().Items()), r.Return.Err()), func(v *sim.Value) bool { return contract.IsError(v.Type) && v.Outside && v.Made != nil }) {
		return false // some other call has failed
	}
	step := r.Cancel.In(r.Root)
	loop := step.InnermostLoop()
	return loop != nil && r.Cancel.G == r.Main() && r.Return.Err().Cause == nil &&
		sim.Any(r.After(r.Cancel, sim.Call), func(e *sim.Event) bool { return e.Instr == r.Cancel.Instr && e.Ended })
}

// marks reports whether e records the failure, in a flag or a count that belongs
// to what was called and outlives the function.
func marks(r *sim.Run, e *sim.Event) bool {
	if e.G != r.Cancel.G || e.IsDeferred() || len(e.Args) == 0 || !e.Args[0].Given() {
		return false
	}
	peer := cmp.Or(r.Cancel.Receiver(), r.Cancel.Target)
	concerns := func(v *sim.Value) bool {
		return peer != nil && (v.Within(peer) || peer.Owner != nil && v.Within(peer.Owner.Owner)) || slices.Contains(r.Cancel.Args, v) && v.Context() == nil
	}
	guarded := func() bool {
		return r.Guard(e, func(branch *sim.Event) bool { return branch.Args[0].Cause != nil }) != nil
	}
	switch {
	case e.Kind == sim.Store, e.Op == contract.Atomic && len(e.Args) == 2:
		v := e.Args[1]
		basic, _ := v.Type.Underlying().(*types.Basic)
		entry := e.Kind == sim.Store && e.Args[0].Field == nil && e.Args[0].Owner != nil
		plain := basic != nil && basic.Info()&(types.IsBoolean|types.IsInteger) != 0 || contract.TypeName(v.Type) == "time.Time"
		return plain && (concerns(e.Args[0]) || entry) && (v.Cause != nil || guarded())
	case e.Effect == contract.Assumed && len(e.Results) == 0 && !contract.IsRelease(e.Callee):
		return slices.ContainsFunc(e.Args, concerns) && !slices.ContainsFunc(e.Args, func(v *sim.Value) bool { return len(v.Items()) > 0 }) && guarded()
	}
	return false
}
