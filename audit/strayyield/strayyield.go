package strayyield

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the strayyield rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			if !e.Calls("belay/pool.Yield", "belay/pool.Blocking") || e.G.Start == nil || e.G.Managed {
				continue
			}
			// A function whose own code yields is meant for a job, wherever that is submitted.
			if job := jobOf(e.Ctx); job != nil || e.Ctx.FromCaller() && e.Frame.Own() && !startedByBelay(e) {
				pass.Report(e.Pos(), "pool."+e.Callee.Name()+" is called for a job from another goroutine, so it gives away a slot that the job is using; "+
					"start the goroutine with future.Go, and use the context that it gets",
					model.At(job, "the job is given to the pool"), model.At(e.G.Start, "another goroutine starts, with the job's context"), model.At(e, "it gives up the job's slot"))
			}
		}
	}
}

// jobOf returns the call that submits the job whose context ctx is, or nil. The
// context of any other function that Belay runs does not stand for a slot.
func jobOf(ctx *sim.Context) *sim.Event {
	for ; ctx != nil; ctx = ctx.Parent {
		if ctx.Made.Calls("belay/pool.Do", "belay/pool.Inline", "belay/pool.Submit") {
			return ctx.Made
		} else if ctx.Made != nil && ctx.Made.Op == contract.Manage {
			break
		}
	}
	return nil
}

func startedByBelay(e *sim.Event) bool {
	return sim.Any(e.Parent.Stack(), func(at *sim.Event) bool { return at.Op == contract.Manage })
}
