package groupctx

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the groupctx rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for use := range r.All(sim.Call, sim.Receive) {
			if !use.Ended || use.Kind == sim.Receive && len(use.Cases) == 1 && use.MayBlock() || use.Op == contract.Err && !matters(r, use) {
				continue
			}
			// A goroutine that was running before Wait returned is meant to stop then.
			wait := use.Ctx.End()
			if wait.Op == contract.Wait && wait.Index < use.Index && use.Op != contract.AfterFunc && use.Op != contract.Done && (use.G == wait.G || use.G.Start != nil && use.G.Start.Index > wait.Index) {
				pass.Report(use.Outer().Pos(), "this context comes from errgroup.WithContext and is always canceled once that group's Wait has returned, so the work fails; "+
					"use the parent context, and give the group's a name of its own",
					model.At(use.Ctx.Source().Made, "the group's context is made"),
					model.At(wait, "Wait returns with no error, and cancels it"),
					model.At(use, "this step finds it canceled"))
				break
			}
		}
	}
}

// matters reports whether the error that check gives decides a branch or is returned.
func matters(r *sim.Run, check *sim.Event) bool {
	return sim.Any(r.After(check, sim.Branch, sim.Return, sim.Send), func(e *sim.Event) bool {
		return e.Takes(check.Err()) || e.Kind == sim.Branch && e.Args[0].Origin(func(v *sim.Value) bool { return v == check.Err() }) != nil
	})
}
