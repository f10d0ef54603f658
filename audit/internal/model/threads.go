package model

import "slices"

// Waits reports whether n is the Wait of a group of goroutines.
func (n *Node) Waits() bool {
	return n.Op == Call && n.Body == nil && n.Method && n.Named("Wait") && !n.Calls("sync.Cond.Wait") && n.Context() == nil
}

// signals returns the steps of other threads that let the wait n end.
func (n *Node) signals() (signals []*Node) {
	f := n.Flow()
	switch {
	case n.Op == Recv:
		signals = n.Args[0].Ops(Send)
		for _, call := range f.byOp[Call] {
			if call.Closes(n.Args[0]) || call.Thread().Kind == Goroutine && !n.IsCase() && n.Watches().Derives(call.Cancels()) {
				signals = append(signals, call)
			}
			if call.Started() != nil && n.Args[0].Is(call) {
				signals = slices.AppendSeq(signals, call.Body.Returns())
			}
		}
	case n.Waits():
		for _, call := range f.byOp[Call] {
			if call.Method && call.Named("Done", "Go", "TryGo") && call.Args[0].Is(n.Args[0]) {
				if call.Started() != nil {
					signals = slices.AppendSeq(signals, call.Body.Returns())
				} else {
					signals = append(signals, call)
				}
			}
		}
	}
	return slices.DeleteFunc(signals, func(s *Node) bool { return s.Thread() == n.Thread() })
}

// Joins reports whether n waits for a signal that comes after the step op of
// another thread, directly or by way of a third.
func (n *Node) Joins(op *Node) bool { return n.joins(op, 2) }

func (n *Node) joins(op *Node, depth int) bool {
	if n.Op != Recv && !n.Waits() {
		return false
	}
	key := [2]*Node{n, op}
	f := n.Flow()
	if joined, ok := f.joined[key]; ok {
		return joined
	}
	joined := slices.ContainsFunc(n.signals(), func(signal *Node) bool {
		if signal.Thread() == op.Thread() {
			return signal == op || op.Precedes(signal)
		}
		return depth > 0 && f.Any(func(relay *Node) bool {
			return relay.Thread() == signal.Thread() && relay.joins(op, depth-1) && relay.Precedes(signal)
		}, Recv, Call)
	})
	if depth == 2 {
		f.joined[key] = joined
	}
	return joined
}

// Awaited reports whether some step of the flow waits for n.
func (n *Node) Awaited() bool {
	return n.Flow().Any(func(wait *Node) bool { return wait.Joins(n) }, Recv, Call)
}

// Abandoned calls visit for each step that a thread which waits for n takes on
// a cancel path, having given up the wait. If visit returns false, that path is
// not followed further.
func (n *Node) Abandoned(visit func(*Node, *Path) bool) {
	if site := n.waiter(); site != nil {
		n.outrun(site, visit)
	}
}

// Unjoined is like [Node.Abandoned], but if nothing waits for n it follows the
// thread that started it.
func (n *Node) Unjoined(visit func(*Node, *Path) bool) {
	if site := n.waiter(); site != nil {
		n.outrun(site, visit)
		return
	}
	n.outrun(n.Thread().Frame.Site, func(at *Node, p *Path) bool {
		// Any wait may be a join by means that the flow does not show.
		return !at.Waits() && (at.Op != Recv || at.Watches() != nil || at.Expires()) && visit(at, p)
	})
}

// waiter returns the step that leads to n in the nearest thread above that waits for it.
func (n *Node) waiter() *Node {
	for site := n.Thread().Frame.Site; site != nil; site = site.Thread().Frame.Site {
		if n.Flow().Any(func(wait *Node) bool { return wait.Thread() == site.Thread() && wait.Joins(n) }, Recv, Call) {
			return site
		}
	}
	return nil
}

// outrun walks from site as far as the joins of n, visiting the cancel paths.
func (n *Node) outrun(site *Node, visit func(*Node, *Path) bool) {
	// One value does not show that every round or every worker is done.
	repeated, awaited := n.Times(site.Frame.Entry()) > 1, n.waiter() != nil
	site.Walk(func(at *Node, p *Path) bool {
		switch {
		case at.Joins(n) && (p.Cancel != nil || !repeated || !at.IsCase()), p.Collects(at, n):
			return false
		case p.Cancel == nil, p.Cancel.Kind == Failed, !Meet(n, site, p.Cancel.At), awaited && !p.Forestalls(n):
			return true
		}
		return visit(at, p)
	})
}

// Forestalls reports whether the path's cancel came with a wait for op still ahead.
func (p *Path) Forestalls(op *Node) bool {
	f, key := op.Flow(), [2]*Node{p.Cancel.Source, op}
	ahead, ok := f.forestalled[key]
	if !ok {
		// A wait in the next round is for the next round's goroutine, unless the
		// loop does nothing but start them.
		var rounds []*Node
		source, joins := p.Cancel.Source, func(n *Node) bool { return n.Joins(op) }
		if start := op.In(source.Thread()); start != nil {
			if start.Loop() == nil || !start.Loop().Has(source) || start.Loop().Does(joins) {
				rounds = append(rounds, start)
			}
			for loop := start.Loop(); loop != nil; loop = loop.Outer {
				if loop.Has(source) && loop.Does(joins) {
					rounds = append(rounds, loop.Head)
				}
			}
		}
		ahead = source.reachesBefore(rounds, joins)
		f.forestalled[key] = ahead
	}
	return ahead
}

// Collects reports whether at, on a cancel path, may well be a join of op: it
// begins a loop that waits for op, or waits for something that the flow cannot see.
func (p *Path) Collects(at, op *Node) bool {
	if p.Cancel == nil {
		return false
	}
	if at.Waits() || at.Op == Recv && !at.IsCase() && at.Watches() == nil && !at.Expires() && !at.Ticks() {
		return len(at.signals()) == 0
	}
	loop := at.Opens()
	return loop != nil && !loop.Has(p.Cancel.Source) && loop.Does(func(n *Node) bool { return !n.IsCase() && n.Joins(op) })
}

// Locked reports whether n runs under a lock that its thread took.
func (n *Node) Locked() bool {
	var released []*Node
	return n.Guard(func(at *Node) bool {
		if at.Thread() != n.Thread() || !at.Method {
			return false
		}
		if at.Named("Unlock", "RUnlock") {
			released = append(released, at.Args[0])
		}
		return at.Named("Lock", "RLock") && !slices.ContainsFunc(released, at.Args[0].Is)
	}) != nil
}

// Does reports whether match holds for a step of the thread, or of one that it
// starts, with any of the operations.
func (t *Thread) Does(match func(*Node) bool, ops ...Op) bool {
	return t.Frame.flow.Any(func(n *Node) bool { return n.In(t) != nil && match(n) }, ops...)
}
