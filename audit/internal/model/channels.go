package model

import "slices"

// Ops returns the sends on, or receives from, the channel n.
func (n *Node) Ops(op Op) (ops []*Node) {
	for _, at := range n.Flow().byOp[op] {
		if at.Args[0].Is(n) {
			ops = append(ops, at)
		}
	}
	return ops
}

// Closes reports whether n closes the channel ch.
func (n *Node) Closes(ch *Node) bool { return n.Calls("builtin.close") && n.Args[0].Is(ch) }

// Receives reports whether n receives from the channel ch.
func (n *Node) Receives(ch *Node) bool { return n.Op == Recv && n.Args[0].Is(ch) }

// Capacity returns the capacity of the channel n, if that is a known constant.
func (n *Node) Capacity() (int, bool) {
	switch o := n.Origin(); {
	case o == nil:
	case o.Op == MakeChan:
		return o.Args[0].Int()
	default:
		if caps := n.Usage().Capacities; len(caps) > 0 && slices.Min(caps) == slices.Max(caps) {
			return caps[0], caps[0] >= 0
		}
	}
	return 0, false
}

// Many is the count of something that a loop repeats without a known bound.
const Many = 1 << 20

// Times returns how often n can run for one run of since, at most [Many].
func (n *Node) Times(since *Node) int {
	times := 1
	for at := n; at != nil; at = at.Thread().Frame.Site {
		for loop := at.Loop(); loop != nil && !loop.Has(since); loop = loop.Outer {
			rounds, ok := loop.Rounds()
			if !ok {
				return Many
			}
			times = min(times*min(rounds, Many), Many)
		}
	}
	return times
}

// Traffic returns how many values the flow can send on the channel n.
func (n *Node) Traffic() (total int) {
	n.Flow().analyze()
	sends := n.Ops(Send)
	upTo, most := make([]int, len(sends)), map[*Thread]int{}
	for i, send := range sends { // in the order of the flow
		for j, earlier := range sends[:i] {
			if earlier.Thread() == send.Thread() && earlier.Precedes(send) {
				upTo[i] = max(upTo[i], upTo[j])
			}
		}
		upTo[i] += send.Times(n)
		most[send.Thread()] = max(most[send.Thread()], upTo[i])
	}
	var starts []*Node
	for _, t := range n.Flow().Threads {
		site := t.Frame.Site
		if most[t] == 0 || site != nil && slices.ContainsFunc(starts, site.excludes) {
			continue
		}
		if total += most[t]; site != nil {
			starts = append(starts, site)
		}
	}
	return min(total, Many)
}

// excludes reports whether n and m are alternatives in one thread.
func (n *Node) excludes(m *Node) bool {
	return n.Thread() == m.Thread() && !n.Precedes(m) && !m.Precedes(n)
}
