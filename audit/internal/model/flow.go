package model

import (
	"go/token"
	"iter"
	"slices"
	"strings"
)

// A Flow is a function with what it calls and starts inlined.
type Flow struct {
	Root    *Frame
	Threads []*Thread // Threads[0] runs Root

	pkg    *Package
	frames []*Frame
	byOp   [Try + 1][]*Node // the reachable steps
	size   int
	values
	graph
	cancels                       map[[2]*Node]*Cancel
	joined, rejoined, forestalled map[[2]*Node]bool
}

// A Frame is one inlined call of a function.
type Frame struct {
	Func   *Func
	Site   *Node // what calls or starts it; nil for the root
	Thread *Thread

	flow    *Flow
	nodes   []Node
	args    []*Node
	closure *Node
	depth   int
}

// A Thread is code that runs in sequence, apart from whatever started it.
type Thread struct {
	Kind  ThreadKind
	Frame *Frame
}

// A ThreadKind says how a thread comes to run.
type ThreadKind uint8

// The kinds of thread.
const (
	Main      ThreadKind = iota // the flow's own function
	Goroutine                   // by a go statement or a group's Go
	OnTimer                     // by time.AfterFunc
	OnCancel                    // by context.AfterFunc
	Callback                    // a literal that opaque code may call at any time
)

// A Node is an instruction in a frame.
type Node struct {
	*Instr
	Frame      *Frame
	Args       []*Node
	Next, Prev []*Node
	Body       *Frame // what the node calls or starts, if that is inlined

	order int32 // in reverse postorder, from 1; 0 if it is no reachable step
	idom  *Node
	loop  *Loop
	cache *valueCache
}

// All returns the reachable steps with any of the operations. The result must
// not be modified.
func (f *Flow) All(ops ...Op) []*Node {
	if len(ops) == 1 {
		return f.byOp[ops[0]]
	}
	var nodes []*Node
	for _, op := range ops {
		nodes = append(nodes, f.byOp[op]...)
	}
	return nodes
}

// Any reports whether match holds for a step with any of the operations.
func (f *Flow) Any(match func(*Node) bool, ops ...Op) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return slices.ContainsFunc(f.byOp[op], match) })
}

// Entry returns the first step of the frame.
func (fr *Frame) Entry() *Node { return &fr.nodes[0] }

// Returns yields the frame's return statements.
func (fr *Frame) Returns() iter.Seq[*Node] { return fr.each(Return) }

// Param returns the frame's first parameter with any of the traits, or nil.
func (fr *Frame) Param(traits Trait) *Node {
	for n := range fr.each(Param) {
		if n.Type.Is(traits) {
			return n
		}
	}
	return nil
}

func (fr *Frame) each(op Op) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for i := range fr.nodes {
			if n := &fr.nodes[i]; n.Op == op && !yield(n) {
				return
			}
		}
	}
}

// Own reports whether the frame is the flow's function or a literal in it.
func (fr *Frame) Own() bool {
	return fr.Site == nil || fr.closure != nil && fr.closure.Frame.Own() && strings.HasPrefix(fr.Func.Key, fr.flow.Root.Func.Key+"$")
}

// Verb returns the bare name of the frame's function or the one around it.
func (fr *Frame) Verb() string { return fr.Func.Verb() }

// Flow returns the flow that n is part of.
func (n *Node) Flow() *Flow { return n.Frame.flow }

// Thread returns the thread that runs n.
func (n *Node) Thread() *Thread { return n.Frame.Thread }

// Stack yields n, then the calls and go statements that lead to it.
func (n *Node) Stack() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for at := n; at != nil && yield(at); at = at.Frame.Site {
		}
	}
}

// Leads reports whether the inlined call n can run a matching step before it returns.
func (n *Node) Leads(match func(*Node) bool) bool {
	return n.Body != nil && n.Flow().Any(func(m *Node) bool { return m.Thread() == n.Thread() && m != n && m.Under(n) && match(m) }, Call, Send, Recv, Store)
}

// Callers returns the other flows of the package that have f's function inlined.
func (f *Flow) Callers() []*Flow {
	return slices.DeleteFunc(slices.Clone(f.pkg.flows), func(other *Flow) bool { return other == f || !other.Has(f.Root.Func) })
}

// Under reports whether n is site, or is called or started by it.
func (n *Node) Under(site *Node) bool {
	for at := n; at != nil; at = at.Frame.Site {
		if at == site {
			return true
		}
	}
	return false
}

// Top returns the step of the flow's own source that n is or comes from.
func (n *Node) Top() *Node {
	for !n.Frame.Own() {
		n = n.Frame.Site
	}
	return n
}

// Meet reports whether it takes this flow to bring the nodes together. If not,
// they all lie within one callee, whose own flow is the place to judge them.
func Meet(first *Node, others ...*Node) bool {
	return first.supplied() || slices.ContainsFunc(others, func(n *Node) bool { return n.supplied() || n.Top() != first.Top() })
}

// supplied reports whether n is the flow's own code, or in a function that its
// own code passed as a value.
func (n *Node) supplied() bool {
	for at := n; !at.Frame.Own(); at = at.Frame.Site {
		if c := at.Frame.closure; c != nil && c.Frame.Own() {
			return true
		}
	}
	return n.Frame.Own()
}

// Local reports whether n has a position in the package under analysis.
func (n *Node) Local() bool {
	return n.pos.IsValid() && n.Frame.Func.syntax != nil && !n.Flow().pkg.foreign[n.Frame.Func]
}

// Pos returns the position of n, or of the nearest call that leads to it from
// the package under analysis.
func (n *Node) Pos() token.Pos {
	for at := range n.Stack() {
		if at.Local() {
			return at.pos
		}
		if c := at.Frame.closure; c != nil && at.Frame.Func.syntax == nil && c.Local() {
			return c.pos // a method value
		}
		if at.Op == Return && at.Frame.Func.syntax != nil && at.Frame.Own() {
			return at.Frame.Func.syntax.End() - 1
		}
	}
	return token.NoPos
}

// Exits reports whether n is a return that ends its thread.
func (n *Node) Exits() bool { return n.Op == Return && n.Frame == n.Thread().Frame }

// Target returns the function value of a dynamic call, or nil.
func (n *Node) Target() *Node {
	if n.Callee == 0 {
		return nil
	}
	return &n.Frame.nodes[n.Callee]
}

// Select returns the select that n is a case of, or nil.
func (n *Node) Select() *Node {
	if !n.IsCase() {
		return nil
	}
	return &n.Frame.nodes[n.Index]
}

// Results returns the values that a call returns and the caller looks at.
func (n *Node) Results() (results []*Node) {
	for e := range n.Frame.each(Extract) {
		if e.Args[0] == n {
			results = append(results, e)
		}
	}
	if results == nil {
		return []*Node{n}
	}
	return results
}

// Result returns the first of the call's results with any of the traits, or nil.
func (n *Node) Result(traits Trait) *Node {
	for _, r := range n.Results() {
		if r.Type.Is(traits) {
			return r
		}
	}
	return nil
}

// Maker returns the call that n is a result of, or else n.
func (n *Node) Maker() *Node {
	if n.Op == Extract {
		return n.Args[0]
	}
	return n
}

// InDefer returns the deferred call that n is or runs under in its thread, or nil.
func (n *Node) InDefer() *Node {
	for at := range n.Stack() {
		if at.Deferred && at.Thread() == n.Thread() {
			return at
		}
	}
	return nil
}
