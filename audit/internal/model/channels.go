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
const Many = 1 << 15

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
		if at.Thread() == since.Thread() {
			break
		}
	}
	return times
}

// Traffic returns how many values the flow can have waiting on the channel n.
func (n *Node) Traffic() int {
	c := n.cached()
	if !c.hasTraffic {
		c.traffic, c.hasTraffic = n.traffic(), true
	}
	return c.traffic
}

func (n *Node) traffic() (total int) {
	n.Flow().analyze()
	sends := n.Ops(Send)
	upTo, most := make([]int, len(sends)), map[*Thread]int{}
	for i, send := range sends { // in the order of the flow
		for j, earlier := range sends[:i] {
			if earlier.Thread() == send.Thread() && earlier.Precedes(send) {
				upTo[i] = max(upTo[i], upTo[j])
			}
		}
		since := n
		if site := send.Thread().Frame.Site; site != nil && !site.outpaces(site, n) {
			since = site
		}
		upTo[i] += send.Times(since)
		most[send.Thread()] = max(most[send.Thread()], upTo[i])
	}
	var starts []*Node
	for _, t := range n.Flow().Threads {
		site := t.Frame.Site
		if most[t] == 0 || site != nil && slices.ContainsFunc(starts, func(other *Node) bool {
			return site.Thread() == other.Thread() && !site.outpaces(other, n) && !other.outpaces(site, n)
		}) {
			continue
		}
		if total += most[t]; site != nil {
			starts = append(starts, site)
		}
	}
	return min(total, Many)
}

// outpaces reports whether m can run after n, or after a new start of n's
// thread, with no receive from ch in between.
func (n *Node) outpaces(m, ch *Node) (found bool) {
	if site := n.Thread().Frame.Site; n == m && site != nil && site.Times(ch) > 1 {
		return true
	}
	if n.Precedes(m) {
		n.Walk(func(at *Node, _ *Path) bool {
			found = found || at == m
			return !found && !at.Receives(ch)
		})
	}
	return found
}
