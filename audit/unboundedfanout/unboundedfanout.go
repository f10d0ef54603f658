package unboundedfanout

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/client"
	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the rule unboundedfanout.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Go, model.Call) {
		if !starts(n) {
			continue
		}
		for loop := n.Loop(); loop != nil; loop = loop.Outer {
			if paced(f, loop) {
				break
			}
			if overInput(loop) && !checksSize(f) {
				pass.Flag(n, "a goroutine starts for each element of the client's input, so one request can exhaust the server; bound them with errgroup's SetLimit or future.Each, or refuse long input")
			}
		}
	}
}

// starts reports whether n starts a goroutine however many there are.
func starts(n *model.Node) bool {
	if n.Calls("errgroup.Group.Go") {
		return !n.Args[0].Given() && !n.Flow().Any(func(m *model.Node) bool { return m.Calls("errgroup.Group.SetLimit") }, model.Call)
	}
	if n.Calls("builtin.append") { // to the functions of a combinator, which starts them all
		return n.Flow().Any(func(m *model.Node) bool {
			return m.Calls("belay/future.All", "belay/future.Settle", "belay/future.Race", "belay/future.Any") && m.Args[1].Is(n)
		}, model.Call)
	}
	return n.Op == model.Go || n.Calls("sync.WaitGroup.Go", "belay/future.Go", "belay/future.Spawn", "belay/future.Scope.Go", "belay/future.Set.Go")
}

// paced reports whether the loop waits, as it would for room or for a result.
func paced(f *model.Flow, loop *model.Loop) bool {
	return f.Any(func(n *model.Node) bool {
		return loop.Has(n) && n.Thread() == loop.Head.Thread() &&
			(n.Op != model.Call && n.Watches() == nil || n.Named("Acquire", "TryAcquire", "Wait", "Await", "Reserve") || n.Calls("belay/future.Set.Next"))
	}, model.Send, model.Recv, model.Call)
}

// overInput reports whether the client decides how often the loop runs.
func overInput(loop *model.Loop) bool {
	if seq := loop.Head.Target(); seq != nil && loop.Head.Body != nil && loop.Head.Body.Func.Yield {
		return client.Controls(seq)
	}
	return slices.ContainsFunc(loop.Exits(), func(exit *model.Node) bool {
		if exit.Op != model.Branch {
			return false
		}
		switch cond := exit.Args[0]; cond.Op {
		case model.Binary:
			return ordering(cond) && counter(cond.Args[0]) && client.Controls(cond.Args[1])
		case model.OK: // of the next entry of a map
			return cond.Args[0].Op == model.Other && slices.ContainsFunc(cond.Args[0].Args, client.Controls)
		default:
			return cond.Named("Scan", "More") && client.Controls(cond)
		}
	})
}

// checksSize reports whether the flow compares some size that the client
// controls with a limit.
func checksSize(f *model.Flow) bool {
	return f.Any(func(n *model.Node) bool {
		return ordering(n) && !slices.ContainsFunc(n.Args, (*model.Node).IsZero) && !counter(n.Args[0]) && slices.ContainsFunc(n.Args, client.Controls)
	}, model.Binary)
}

func ordering(n *model.Node) bool { return n.Name[0] == '<' || n.Name[0] == '>' }

// counter reports whether v is the index of a loop.
func counter(v *model.Node) bool {
	return slices.ContainsFunc(v.Origins(), func(o *model.Node) bool { return o.Op == model.Binary && o.Name == "+" })
}
