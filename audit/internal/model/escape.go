package model

import (
	"slices"
	"strings"
)

// Base returns the origin that a place, or its content, is a part of.
func (n *Node) Base() *Node {
	for n.Op == Field || n.Op == Content {
		n = n.Args[0]
	}
	return n
}

// PartOf reports whether the origin n is whole, or a field or element of it.
func (n *Node) PartOf(whole *Node) bool {
	for n != whole && (n.Op == Field || n.Op == Content) {
		n = n.Args[0]
	}
	return n == whole
}

// Outside reports whether the origin n was not allocated by the flow.
func (n *Node) Outside() bool {
	op := n.Base().Op
	return op != Alloc && op != MakeChan && op != Closure && op != Const
}

// Given reports whether the value may be, or be part of, a parameter, captured
// variable or global: something that was there before the flow and outlives it.
func (n *Node) Given() bool {
	return slices.ContainsFunc(n.Origins(), func(o *Node) bool {
		op := o.Base().Op
		return op == Param || op == FreeVar || op == Global
	})
}

// Contents returns the origins of n and of all that it leads to: its fields and
// elements, the variables that it captures, and what it wraps.
func (n *Node) Contents() []*Node {
	f, c := n.Flow(), n.cached()
	if c.contents != nil {
		return c.contents
	}
	if f.inside == nil {
		f.inside = map[*Node][]*Node{}
		for _, store := range f.byOp[Store] {
			for _, place := range store.Args[0].Origins() {
				for ; place.Op == Field; place = place.Args[0] {
					f.inside[place] = append(f.inside[place], store.Args[1:]...)
				}
				f.inside[place] = append(f.inside[place], store.Args[1:]...)
			}
		}
	}
	contents := slices.Clone(n.Origins())
	for i := 0; i < len(contents) && len(contents) < 4*maxOrigins; i++ {
		for _, part := range slices.Concat(f.inside[contents[i]], contents[i].wrapped()) {
			for _, o := range part.Origins() {
				if o.Op != Const && !slices.Contains(contents, o) {
					contents = append(contents, o)
				}
			}
		}
	}
	c.contents = contents
	return contents
}

// wrapped returns the values that the origin n keeps hold of.
func (n *Node) wrapped() []*Node {
	switch call := n.Maker(); {
	case n.Op == Closure:
		return n.Args
	case n.Op == Content && n.Name == "net/http.Response.Body":
		return n.Args[0].Args
	case call.Op == Call && n.Type.Is(Nilable|Struct) && !n.Type.Is(Error|Slice|Context):
		if verb := call.Verb(); !call.Method && n.Type.Is(Reader|Closer) || strings.HasPrefix(strings.ToLower(verb), "new") || call.Says("wrap") {
			return call.Args
		}
	}
	return nil
}

// Holds reports whether n is, contains or wraps the value m.
func (n *Node) Holds(m *Node) bool { return overlap(n.Contents(), m.Origins()) }

// Takes reports whether any operand of n holds the value m.
func (n *Node) Takes(m *Node) bool {
	return slices.ContainsFunc(n.Args, func(arg *Node) bool { return arg.Holds(m) })
}

// Publishes reports whether n puts the value m where it outlives the flow: in
// the function's results, or in memory or a channel from outside.
func (n *Node) Publishes(m *Node) bool {
	switch n.Op {
	case Return:
		return n.Frame.Site == nil && n.Takes(m)
	case Store, Send:
		return slices.ContainsFunc(n.Args[0].Origins(), (*Node).Outside) && n.Args[1].Holds(m)
	}
	return false
}

// Escapes reports whether code outside the flow may get hold of the value n.
func (n *Node) Escapes() bool {
	c := n.cached()
	if !c.hasEscapes {
		c.escapes, c.hasEscapes = n.escapes(), true
	}
	return c.escapes
}

func (n *Node) escapes() bool {
	return n.Flow().Any(func(at *Node) bool {
		if at.Op == Store && at.Args[0].Op == Field && n.Flow().Confines(at.Args[0].Name) {
			return false
		}
		return at.Publishes(n) || at.Opaque() && at.Takes(n) && !at.Logs()
	}, Return, Store, Send, Call, Go)
}
