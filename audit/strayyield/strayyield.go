package strayyield

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/job"
	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule strayyield.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, j := range job.All(f) {
		for _, n := range strays(j.Frame) {
			j.Flag(pass, n, message(n))
		}
	}
	// A function that yields, or whose literals do, is meant for a job, wherever that is submitted.
	if slices.ContainsFunc(yields(f.Root), func(n *model.Node) bool { return n.Thread() == f.Root.Thread || n.Frame.Own() }) {
		for _, n := range strays(f.Root) {
			pass.Flag(n, message(n))
		}
	}
}

func message(n *model.Node) string {
	return "pool." + n.Verb() + " is called for a job from another goroutine, so it gives away a slot that the job is using; start the goroutine with future.Go, and use the context that it gets"
}

// yields returns the calls that give up the slot of the frame's context.
func yields(frame *model.Frame) (found []*model.Node) {
	for _, n := range frame.Flow().All(model.Call, model.Go) {
		if n.Calls("belay/pool.Yield", "belay/pool.Blocking") && n.Args[0].Derives(frame.Param(model.Context)) {
			found = append(found, n)
		}
	}
	return found
}

// strays returns those of the yields that are outside the frame's goroutine.
func strays(frame *model.Frame) (found []*model.Node) {
	for _, n := range yields(frame) {
		if n.Op == model.Go || n.Thread() != frame.Thread && !offloaded(n, frame) {
			found = append(found, n)
		}
	}
	return found
}

// offloaded reports whether n runs under a callback, such as that of
// Blocking, during which the job may hold no slot.
func offloaded(n *model.Node, frame *model.Frame) bool {
	for at := range n.Stack() {
		if at.Thread() == frame.Thread {
			break
		}
		if at.Thread().Kind == model.Callback {
			return true
		}
	}
	return false
}
