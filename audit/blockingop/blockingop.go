package blockingop

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the blockingop rule.
var Analyzer = model.Rule(doc, check)

const message = "%s cannot be ended by the context, so a canceled call hangs here; %s"

func check(pass *model.Pass, f *model.Flow) {
	if !f.Root.HasContext() || f.Root.Param(model.Context|model.Request) == nil {
		return
	}
	for _, n := range f.All(model.Call, model.Send, model.Recv, model.Select) {
		if n.Thread().Kind != model.Main || delegated(n) || buried(n) || !blocks(n) {
			continue
		}
		what, repair := "this wait", "wait in a select that also has a case for ctx.Done()"
		if n.Calls("time.Sleep") {
			what, repair = "this sleep", "select on a timer and ctx.Done()"
		}
		if n.Top() != n {
			what, repair = what+", in "+n.Frame.Verb()+",", "pass the context down and "+repair
		}
		pass.Flag(n.Top(), fmt.Sprintf(message, what, repair))
	}
}

// delegated reports whether n is in shared work, or in a callee that has a
// context and so is judged by itself.
func delegated(n *model.Node) bool {
	for at := range n.Stack() {
		if !at.Frame.Own() && at.Frame.Param(model.Context|model.Request) != nil || at.Calls("sync.Once.Do", "singleflight.Group.Do") {
			return true
		}
	}
	return false
}

func blocks(n *model.Node) bool {
	switch {
	case n.Calls("time.Sleep"):
		return true
	case n.Calls("sync.Cond.Wait"):
		return !n.Flow().Any(func(m *model.Node) bool { return m.Named("Broadcast", "Signal") && m.Thread() != n.Thread() }, model.Call) &&
			!n.Flow().Any(func(m *model.Node) bool { return m.Calls("context.AfterFunc") }, model.Call)
	case n.Waits():
		return stuck(n)
	case n.Op == model.Select:
		return n.Name != "default" && !slices.ContainsFunc(n.Args, func(c *model.Node) bool { return c.Expires() || !waits(c) })
	}
	return (n.Op == model.Send || n.Op == model.Recv) && !n.IsCase() && waits(n)
}

// waits reports whether the channel operation n can outlast a cancel.
func waits(n *model.Node) bool {
	ch := n.Args[0]
	if ch.Op == model.Load && ch.Args[0].Op == model.FreeVar && n.Frame.Site == nil && n.Op == model.Send {
		return false // a callback's answer to the function around it
	}
	if n.Op == model.Recv && (n.Watches() != nil || n.Expires() && stopped(n)) || returnsToken(n) {
		return false
	}
	// A channel from a call that was given the context is taken to end with it.
	if slices.ContainsFunc(ch.Contents(), func(o *model.Node) bool { return o.Base().Maker().Context() != nil }) {
		return false
	}
	if n.Op == model.Recv {
		return stuck(n)
	}
	capacity, known := ch.Capacity()
	if o := ch.Origin(); o != nil && o.Op == model.MakeChan {
		return known && ch.Traffic() > capacity && !ch.Flow().Any(func(m *model.Node) bool { return drains(m, n) }, model.Recv)
	}
	if !known || capacity != 1 || n.Acquires() != nil {
		return true
	}
	// The one reply to a request has its room, but not so a queue in the receiver.
	owner := ch.Origin().Base()
	return owner.Op == model.Param && owner.Index == 0 && !ch.Origin().Says("done", "err", "reply", "result", "resp")
}

// drains reports whether recv takes each value of send promptly, cancel or not.
func drains(recv, send *model.Node) bool {
	t := recv.Thread()
	return t != send.Thread() && recv.Receives(send.Args[0]) && !recv.IsCase() && !t.Does(func(n *model.Node) bool {
		return n.Calls("time.Sleep") || recv.Loop() != nil && n.Cancel() != nil && n.Cancel().Kind != model.Failed && !recv.Loop().Has(n)
	}, model.Call, model.Recv, model.Branch)
}

// stopped recognizes the draining of a timer that has fired.
func stopped(n *model.Node) bool {
	return n.Guard(func(g *model.Node) bool { return g.Calls("time.Timer.Stop", "time.Timer.Reset") && g.Frame == n.Frame }) != nil &&
		n.Guard(func(g *model.Node) bool { return g.Op == model.Branch && g.Args[0].From("time.Timer.Stop") }) != nil
}

// returnsToken reports whether n undoes an earlier operation on its channel.
func returnsToken(n *model.Node) bool {
	opposite := model.Send
	if n.Op == model.Send {
		opposite = model.Recv
	}
	for at := range n.Stack() {
		if at.Deferred && !n.Flow().Any(func(m *model.Node) bool { return m.Started() != nil }, model.Go) ||
			model.Says(at.Frame.Verb(), "release", "unlock") ||
			model.Says(at.Frame.Verb(), "put") && n.Op == model.Send && n.Args[1].Type.Is(model.Closer|model.Signal) {
			return true
		}
	}
	return slices.ContainsFunc(n.Args[0].Ops(opposite), func(m *model.Node) bool {
		return m.Thread() == n.Thread() && m.Precedes(n) && (m.Dominates(n) || !n.Precedes(m))
	})
}

// stuck reports whether what n waits for can carry on regardless of a cancel.
func stuck(n *model.Node) bool {
	f := n.Flow()
	told := n.Guard(func(g *model.Node) bool { return g.Thread() == n.Thread() && interrupts(g) }) != nil
	cancel := n.Guard(func(g *model.Node) bool { return g.Cancel() != nil && g.Cancel().Kind != model.Failed })
	if cancel != nil && (told || n.Guard(func(g *model.Node) bool { return g.Opaque() && !g.Logs() && g.Heeds() == nil && cancel.Dominates(g) }) != nil) {
		return false // the cancel itself has ended the work
	}
	joined := false
	for _, t := range f.Threads[1:] {
		if !n.Joins(t.Frame.Entry()) {
			continue
		}
		joined = true
		if t.Kind == model.Goroutine && !told && deaf(t, n) {
			return true
		}
	}
	if joined || f.Any(func(m *model.Node) bool { return m.Thread().Kind == model.OnCancel }, model.Entry) {
		return false
	}
	// Whoever was given both the context and the means to signal is trusted.
	return !f.Any(func(m *model.Node) bool {
		if m.Op == model.Send {
			return m.Takes(n.Args[0]) && slices.ContainsFunc(m.Args[1].Contents(), func(o *model.Node) bool { return o.Type.Is(model.Context) })
		}
		return m.Opaque() && m.Context() != nil && (m.Takes(n.Args[0]) || n.Args[0].Is(m.Results()[0]) && !m.Calls("errgroup.WithContext"))
	}, model.Call, model.Go, model.Send)
}

// interrupts reports whether n tells other work to stop.
func interrupts(n *model.Node) bool {
	switch {
	case n.Op != model.Call, n.Calls("time.Timer.Stop"):
		return false
	case n.Calls("builtin.close"):
		return n.Args[0].Type.Is(model.Signal)
	}
	return n.Cancels() != nil || n.Says("close", "stop", "halt", "kill", "abort", "shutdown", "interrupt", "cancel", "deadline")
}

// deaf reports whether the goroutine t holds up wait with work that no context ends.
func deaf(t *model.Thread, wait *model.Node) bool {
	f := wait.Flow()
	heeds := t.Does(func(n *model.Node) bool { return n.Heeds() != nil || n.Opaque() && n.Context() != nil }, model.Call, model.Go, model.Recv)
	interrupted := f.Any(func(n *model.Node) bool { return n.Thread() != t && n.Thread().Kind != model.Main && interrupts(n) }, model.Call)
	return t.Does(func(n *model.Node) bool {
		if n.Thread() != t || !wait.Joins(n) {
			return false
		}
		switch {
		case n.Calls("time.Sleep"):
			return true
		case n.Op == model.Send || n.Op == model.Recv:
			return !n.IsCase() && (n.Args[0].Given() && !returnsToken(n) && n.Watches() == nil && !heeds || n.Op == model.Send && forsaken(n, wait))
		}
		return !heeds && !interrupted && n.Opaque() && !n.Logs() && (n.Callee != 0 || n.Method && n.Args[0].Type.Is(model.Abstract) && n.Type.Is(model.Fails))
	}, model.Call, model.Send, model.Recv)
}

// forsaken reports whether the waiter stops receiving on cancel, and then waits
// for the sender.
func forsaken(send, wait *model.Node) bool {
	ch := send.Args[0]
	capacity, known := ch.Capacity()
	receives := ch.Ops(model.Recv)
	return known && ch.Traffic() > capacity && len(receives) > 0 && !slices.ContainsFunc(receives, func(recv *model.Node) bool {
		return !recv.IsCase() || recv.Thread() != wait.Thread() ||
			!slices.ContainsFunc(recv.Select().Args, func(c *model.Node) bool { return c.Cancel() != nil && c.Precedes(wait) })
	})
}

// buried reports whether n is a channel operation so deep in other code that
// it is most likely part of a protocol which keeps it short, or is reached only
// with a context that cannot end.
func buried(n *model.Node) bool {
	depth := 0
	for at := n; !at.Frame.Own(); at = at.Frame.Site {
		depth++
	}
	return depth > 2 && !n.Calls("time.Sleep") || n.Guard(func(g *model.Node) bool {
		return g.Nil() != nil && g.Nil().From("context.Context.Done")
	}) != nil
}
