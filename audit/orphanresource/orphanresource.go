package orphanresource

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the orphanresource rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		if !r.CanceledBefore(r.Return) || f.Exits() {
			continue
		}
		for e := range r.All(sim.Call) {
			if what := kept(r, e); what != "" && !e.G.Cut && r.Abandons(e.G) {
				pass.Report(e.Pos(), "when the waiter leaves on cancel, nobody releases the "+what+" that this goroutine acquires, so it leaks; "+
					"release the late result, in the goroutine or in a receiver left behind",
					model.At(e.G.Start, "the goroutine starts"),
					model.Canceled(r.Cancel),
					model.At(r.Return, "the waiter returns without the "+what),
					model.At(e, model.Callee(e)+" succeeds, and no later step releases the "+what+" or hands it on"))
			}
		}
	}
}

// kept names what e acquires and the run never releases, if anything.
func kept(r *sim.Run, e *sim.Event) string {
	switch {
	case r.Leaks(e):
		return "resource"
	case (e.Op == contract.Lock || e.Op == contract.Acquire) && e.Args[0].Holder() == e && e.Args[0].Shared() && e.G.Stuck == nil:
		return "lock"
	}
	return ""
}
