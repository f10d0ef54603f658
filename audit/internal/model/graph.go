package model

import (
	"slices"
	"strconv"
)

// graph holds what is known of the shape of a flow. Dominators and loops are
// worked out on first use.
type graph struct {
	steps    []*Node // in reverse postorder
	analyzed bool
}

// A Loop is a natural loop. It takes in the calls inlined in it.
type Loop struct {
	Head  *Node
	Outer *Loop
	body  []*Node
}

// index lists the reachable steps and forgets all that was worked out before.
func (f *Flow) index() {
	for _, frame := range f.frames {
		for i := range frame.nodes {
			n := &frame.nodes[i]
			n.order, n.Prev, n.cache = 0, n.Prev[:0], nil
		}
	}
	f.steps, f.byOp, f.values = f.steps[:0], [Try + 1][]*Node{}, values{}
	var visit func(from, n *Node)
	visit = func(from, n *Node) {
		if from != nil {
			n.Prev = append(n.Prev, from)
		}
		if n.order != 0 {
			return
		}
		n.order = 1
		for _, next := range slices.Backward(n.Next) {
			visit(n, next)
		}
		if t := n.Started(); t != nil {
			visit(n, t.Frame.Entry())
		}
		f.steps = append(f.steps, n)
	}
	visit(nil, f.Root.Entry())
	slices.Reverse(f.steps)
	for i, n := range f.steps {
		n.order = int32(i + 1)
		f.byOp[n.Op] = append(f.byOp[n.Op], n)
	}
}

// Started returns the thread that n starts, or nil.
func (n *Node) Started() *Thread {
	if n.Body != nil && n.Body.Thread != n.Thread() {
		return n.Body.Thread
	}
	return nil
}

// analyze finds dominators, by the method of Cooper, Harvey and Kennedy, and
// then loops.
func (f *Flow) analyze() {
	if f.analyzed {
		return
	}
	f.analyzed = true
	for changed := true; changed; {
		changed = false
		for _, n := range f.steps[1:] {
			var idom *Node
			for _, p := range n.Prev {
				if p.idom != nil || p.order == 1 {
					idom = commonDominator(idom, p)
				}
			}
			changed = changed || n.idom != idom
			n.idom = idom
		}
	}
	for _, head := range f.steps { // outer loops come first
		var todo []*Node
		for _, p := range head.Prev {
			if p.order >= head.order && head.Dominates(p) {
				todo = append(todo, p)
			}
		}
		if todo == nil {
			continue
		}
		loop := &Loop{Head: head, Outer: head.loop, body: []*Node{head}}
		for head.loop = loop; len(todo) > 0; todo = todo[1:] {
			if n := todo[0]; n.loop != loop {
				n.loop, loop.body = loop, append(loop.body, n)
				todo = append(todo, n.Prev...)
			}
		}
	}
}

func commonDominator(a, b *Node) *Node {
	for a != nil && a != b {
		if a.order > b.order {
			a = a.idom
		} else {
			b = b.idom
		}
	}
	return b
}

// Dominates reports whether every way to m passes n.
func (n *Node) Dominates(m *Node) bool {
	n.Flow().analyze()
	for m != nil && m.order > n.order {
		m = m.idom
	}
	return m == n
}

// Guard returns the nearest step that is on every way to n and matches, or nil.
func (n *Node) Guard(match func(*Node) bool) *Node {
	n.Flow().analyze()
	for at := n.idom; at != nil; at = at.idom {
		if match(at) {
			return at
		}
	}
	return nil
}

// Reaches reports whether a matching step can follow n in its thread. Unlike
// [Node.Walk], it takes no account of conditions.
func (n *Node) Reaches(match func(*Node) bool) bool { return n.reachesBefore(nil, match) }

func (n *Node) reachesBefore(barriers []*Node, match func(*Node) bool) bool {
	seen := make([]bool, len(n.Flow().steps)+1)
	for _, barrier := range barriers {
		seen[barrier.order] = true
	}
	for todo := slices.Clone(n.Next); len(todo) > 0; {
		at := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if !seen[at.order] {
			if match(at) {
				return true
			}
			seen[at.order] = true
			todo = append(todo, at.Next...)
		}
	}
	return false
}

// Precedes reports whether m, or the start of its thread, can follow n.
func (n *Node) Precedes(m *Node) bool {
	m = m.In(n.Thread())
	return m != nil && n.Reaches(func(at *Node) bool { return at == m })
}

// In returns the step of t that is n or starts the thread of n, or nil.
func (n *Node) In(t *Thread) *Node {
	for n != nil && n.Thread() != t {
		n = n.Thread().Frame.Site
	}
	return n
}

// Loop returns the innermost loop that can repeat n in its thread, or nil.
func (n *Node) Loop() *Loop {
	n.Flow().analyze()
	return n.loop
}

// Has reports whether n is in the loop.
func (l *Loop) Has(n *Node) bool {
	for in := n.loop; in != nil; in = in.Outer {
		if in == l {
			return true
		}
	}
	return false
}

// Does reports whether match holds for a step of the loop.
func (l *Loop) Does(match func(*Node) bool) bool { return slices.ContainsFunc(l.body, match) }

// Opens returns the loop that n is the head of, or nil.
func (n *Node) Opens() *Loop {
	if loop := n.Loop(); loop != nil && loop.Head == n {
		return loop
	}
	return nil
}

// Exits returns the first step of each way out of the loop.
func (l *Loop) Exits() (exits []*Node) {
	for _, n := range l.body {
		for _, next := range n.Next {
			if !l.Has(next) {
				exits = append(exits, next)
			}
		}
	}
	return exits
}

// Finite reports whether the loop counts, or ranges over a collection, a
// cursor or a function. A range over a channel is not known to be finite.
func (l *Loop) Finite() bool {
	if l.Head.Body != nil && l.Head.Body.Func.Yield {
		return true
	}
	return slices.ContainsFunc(l.Exits(), func(exit *Node) bool {
		if exit.Op != Branch {
			return false
		}
		switch cond := exit.Args[0]; cond.Op {
		case Binary:
			return slices.Contains([]string{"<", "<=", ">", ">="}, cond.Name) ||
				slices.ContainsFunc(cond.Args, func(n *Node) bool { return n.Calls("builtin.len") })
		case OK:
			return cond.Args[0].Op == Other
		default:
			return cond.Op == Call && cond.Named("Next", "Scan", "More", "HasNext")
		}
	})
}

// Rounds returns how often the loop runs, if it counts up to a constant.
func (l *Loop) Rounds() (int, bool) {
	for _, exit := range l.Exits() {
		if exit.Op == Branch && exit.Args[0].Op == Binary && (exit.Args[0].Name == "<" || exit.Args[0].Name == "<=") {
			return exit.Args[0].Args[1].Int()
		}
	}
	return 0, false
}

// Int returns the value of n if it is a constant integer.
func (n *Node) Int() (int, bool) {
	o := n.Origin()
	if o == nil || o.Op != Const {
		return 0, false
	}
	i, err := strconv.Atoi(o.Name)
	return i, err == nil || o.Name == ""
}
