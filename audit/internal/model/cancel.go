package model

import "slices"

// A Cancel is a point at which a path learns of a cancellation.
type Cancel struct {
	Kind   CancelKind
	At     *Node // the receive or branch
	Source *Node // the select or receive, or the call whose error is tested
	Ctx    *Node // the context that ended; nil for a timer, or if unknown
}

// A CancelKind says how a cancellation was seen.
type CancelKind uint8

// The kinds of cancel, the surest first.
const (
	Done    CancelKind = iota // a receive from a context's Done channel
	Checked                   // a test of a context's error
	Timer                     // a timer that wins a select
	Failed                    // an error from a call that was given a context
)

func (f *Flow) cancelAt(kind CancelKind, at, source, ctx *Node) *Cancel {
	key := [2]*Node{at, source}
	if f.cancels[key] == nil {
		f.cancels[key] = &Cancel{kind, at, source, ctx}
	}
	return f.cancels[key]
}

// Cancel returns the cancellation that reaching n shows by itself, or nil.
func (n *Node) Cancel() *Cancel {
	if n.Op == Branch {
		c, _ := new(Path).tested(n)
		return c
	}
	sel := n.Select()
	if ctx := n.Watches(); ctx != nil && sel == nil {
		return n.Flow().cancelAt(Done, n, n, ctx)
	} else if ctx != nil {
		return n.Flow().cancelAt(Done, n, sel, ctx)
	}
	// A timer that races with nothing but contexts is a pause.
	if sel != nil && n.Expires() && slices.ContainsFunc(sel.Args, func(c *Node) bool { return c.Watches() == nil && !c.Expires() }) {
		return n.Flow().cancelAt(Timer, n, sel, nil)
	}
	return nil
}

// MayCancel reports whether n is a step whose outcome can be a cancellation.
func (n *Node) MayCancel() bool {
	if n.Op == Recv {
		return n.Cancel() != nil
	}
	return n.Op == Call && (n.Heeds() != nil || n.Calls("errors.Is") && n.Args[1].Op == Load && isContextError(n.Args[1].Args[0]))
}

// tested returns the cancellation that taking the branch shows, if any, and
// the error that carries it.
func (p *Path) tested(branch *Node) (*Cancel, *Node) {
	v, truth := p.subject(branch.Args[0], branch.Index == 1)
	if !truth {
		return nil, nil
	}
	kind := Failed
	if err, target := p.comparison(v); target != nil && isContextError(target) && v.Name != "!=" {
		v, kind = err, Checked
	} else if !v.Type.Is(Error) {
		return nil, nil
	}
	call := v.Maker()
	if o := v.Origin(); o != nil && v.Op == Load {
		call = o.Maker()
	}
	switch f := branch.Flow(); {
	case call.Polls() != nil:
		return f.cancelAt(Checked, branch, call, call.Polls()), v
	case kind == Checked || call.Work() != nil && !call.Work().Endless():
		return f.cancelAt(kind, branch, call, call.Work()), v
	}
	return nil, nil
}

func isContextError(n *Node) bool {
	return n.Name == "context.Canceled" || n.Name == "context.DeadlineExceeded"
}

// Interrupts reports whether c is the alternative to a receive from ch.
func (c *Cancel) Interrupts(ch *Node) bool {
	return c.Source.Op == Select && slices.ContainsFunc(c.Source.Args, func(other *Node) bool { return other.Receives(ch) })
}
