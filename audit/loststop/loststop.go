package loststop

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
	"github.com/belay/belay/audit/internal/sim"
)

//go:embed doc.go
var doc string

// Analyzer is the loststop rule.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *sim.Function) {
	for _, r := range f.Runs {
		for e := range r.All(sim.Call) {
			if e.Calls("belay/cancel.Merge", "belay/cancel.Shield") {
				stop := e.Results[1]
				resource := owner.Resource{Made: e, Value: stop, Released: func(e *sim.Event) bool { return e.Target == stop }}
				resource.Report(pass, f, r, "the cancel function of cancel."+e.Callee.Name()+" is not always called, so the context stays registered with its parent; keep the function and defer it")
			}
		}
	}
}
