package loststop

import (
	_ "embed"

	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
)

//go:embed doc.go
var doc string

// Analyzer is the rule loststop.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call) {
		if !n.Calls("belay/cancel.Merge", "belay/cancel.Shield") {
			continue
		}
		stop := n.Result(model.Function)
		if stop == nil || (owner.Duty{From: n, Value: owner.Aliases(stop)}).Neglected(pass) {
			pass.Flag(n.Top(), "the cancel function of cancel."+n.Verb()+" is not always called, so the context stays registered with its parent; keep the function and defer it")
		}
	}
}
