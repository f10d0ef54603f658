package model

import "slices"

// A Path is what is known on one way through a thread.
type Path struct {
	Cancel *Cancel // nil until a cancellation is seen
	guess  *Node   // the branch, taken since then, that might have gone the other way
	facts  []fact  // shared between paths, so never changed in place
}

// The bounds on a walk.
const (
	maxVisits = 6 // of one step, under one cancel
	maxSteps  = 30000
)

// Walk calls visit for each step that can follow n in its thread, once for each
// distinct state of knowledge, within bounds. It leaves out the ways that
// contradict earlier conditions, and takes the values in zero to be nil or
// false. If visit returns false, that path is not followed further.
func (n *Node) Walk(visit func(*Node, *Path) bool, zero ...*Node) {
	p := n.known()
	for _, v := range zero {
		if v != nil {
			p.set(v, isZero)
		}
	}
	n.walk(p, zero, visit)
}

// WalkCanceled is like [Node.Walk], given that ctx has ended by the time n runs.
func (n *Node) WalkCanceled(ctx *Node, visit func(*Node, *Path) bool) {
	p := n.known()
	p.Cancel = &Cancel{Kind: Done, At: n, Source: n, Ctx: ctx}
	p.run(n)
	n.walk(p, nil, visit)
}

// known returns what the branches on every way to n establish.
func (n *Node) known() (p Path) {
	n.Guard(func(at *Node) bool {
		if at.Op == Branch {
			p.assume(at.Args[0], at.Index == 1)
		}
		return len(p.facts) >= maxFacts/2
	})
	return p
}

func (n *Node) walk(start Path, zero []*Node, visit func(*Node, *Path) bool) {
	type state struct {
		at *Node
		Path
	}
	type key struct {
		at     *Node
		cancel *Cancel
		sure   bool
	}
	var todo []state
	seen := map[key][][]fact{}
	follow := func(from *Node, p Path) {
		for _, next := range slices.Backward(from.Next) {
			if from.Op != Try || p.allows(from, next) {
				todo = append(todo, state{next, p})
			}
		}
	}
	follow(n, start)
	for steps := 0; len(todo) > 0 && steps < maxSteps; steps++ {
		s := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if len(s.at.Prev) > 1 {
			if s.guess != nil && s.guess.rejoins(s.at) {
				s.guess = nil
			}
			k := key{s.at, s.Cancel, s.guess == nil}
			if len(seen[k]) >= maxVisits || slices.ContainsFunc(seen[k], func(f []fact) bool { return slices.Equal(f, s.facts) }) {
				continue
			}
			seen[k] = append(seen[k], s.facts)
		}
		if s.Cancel != nil && s.guess == nil && s.undecided(s.at) {
			s.guess = s.at
		}
		if s.at.Op == Branch {
			if !s.assume(s.at.Args[0], s.at.Index == 1) {
				continue
			}
			if c, err := s.tested(s.at); c != nil && c.Kind != Failed {
				s.cancel(c, err)
			} else if c != nil && s.Cancel == nil { // the call may also have failed for another reason
				canceled := s.Path
				if canceled.cancel(c, err); visit(s.at, &canceled) {
					follow(s.at, canceled)
				}
			}
		} else if s.at.Op != Extract || !slices.Contains(zero, s.at) {
			s.run(s.at)
		}
		if visit(s.at, &s.Path) {
			follow(s.at, s.Path)
		}
	}
}

// Ended reports whether the context has ended on this path.
func (p *Path) Ended(ctx *Node) bool { return p.Cancel != nil && ctx.Derives(p.Cancel.Ctx) }

// Forced reports whether the path has come to n because of its cancel, and not
// by some later choice.
func (p *Path) Forced(n *Node) bool {
	return p.Cancel != nil && (p.guess == nil || p.Cancel.At.Dominates(n) && p.Cancel.At.Frame == n.Frame)
}

// rejoins reports whether the alternatives to the branch or case n soon lead to at too.
func (n *Node) rejoins(at *Node) bool {
	const far = 200
	fork := n.Prev[0]
	if n.IsCase() {
		fork = n.Select()
	}
	if n.Dominates(at) || at.order < n.order {
		return false
	}
	f, key := n.Flow(), [2]*Node{fork, at}
	rejoined, ok := f.rejoined[key]
	if !ok {
		between := []*Node{fork}
		for i := 0; i < len(between) && len(between) < far; i++ {
			for _, next := range between[i].Next {
				if next != at && !slices.Contains(between, next) {
					between = append(between, next)
				}
			}
		}
		rejoined = len(between) < far && !slices.ContainsFunc(between, (*Node).Exits)
		f.rejoined[key] = rejoined
	}
	return rejoined
}

func (p *Path) undecided(n *Node) bool {
	if n.Op == Branch {
		_, known := p.Truth(n.Args[0])
		return !known
	}
	return n.IsCase() && !p.Ended(n.Watches())
}

func (p *Path) cancel(c *Cancel, err *Node) {
	if p.Cancel == nil || p.Cancel.Kind > Checked && c.Kind < p.Cancel.Kind {
		p.Cancel, p.guess = c, nil
	}
	if err != nil {
		p.set(err, isCanceled)
	}
}

// allows reports whether a select can go from try to next. A nil channel is
// never ready, and an ended context wins sooner or later.
func (p *Path) allows(try, next *Node) bool {
	c := try.Args[0]
	ready := func(c *Node) bool { return p.Ended(c.Watches()) && !p.IsZero(c.Args[0]) }
	if next != c {
		return !ready(c)
	}
	return !p.IsZero(c.Args[0]) && (ready(c) || p.Cancel == nil || !slices.ContainsFunc(c.Select().Args, ready))
}

// run accounts for the step n.
func (p *Path) run(n *Node) {
	if c := p.Cancel; c != nil && (c.Kind >= Timer && n == c.Source || n.Type.Is(Context) && c.Ctx != nil && n == c.Ctx.Origin()) {
		p.Cancel, p.guess = nil, nil // a new attempt
	}
	switch n.Op {
	case Phi:
	case Move:
		before := *p
		for pair := range slices.Chunk(n.Args, 2) {
			p.bind(pair[0], before.Value(pair[1]))
		}
	case Alloc:
		p.forget(n)
		if n.tracked() {
			p.set(n.Flow().intern(Content, n, n.Name, Type{}), isZero)
		}
	case Store:
		if place := n.Args[0].Origin(); place != nil && place.Name != element {
			p.bind(n.Flow().intern(Content, place, place.Name, n.Args[1].Type), p.Value(n.Args[1]))
		}
	case Load:
		p.load(n)
	case Return:
		if site := n.Frame.Site; !n.Exits() {
			for _, r := range site.Results() {
				if r == site && len(n.Args) == 1 {
					p.bind(r, p.Value(n.Args[0]))
				} else if r != site && r.Index < len(n.Args) {
					p.bind(r, p.Value(n.Args[r.Index]))
				}
			}
			p.leave(n.Frame)
		}
	case Recv:
		p.forget(n)
		if c := n.Cancel(); c != nil {
			p.cancel(c, nil)
		} else if c := p.Cancel; c != nil && c.Kind == Timer && !n.IsCase() && c.Interrupts(n.Args[0]) {
			p.Cancel, p.guess = nil, nil // the timer only warned, and the wait goes on
		}
	case Call, Extract:
		call := n.Maker()
		if n != call && call.Body != nil {
			break // bound by the return
		}
		if n.Opaque() { // it may assign through a pointer
			p.drop(func(f fact) bool {
				return f.key.Op == Content && slices.ContainsFunc(n.Args, func(arg *Node) bool { return f.key.Args[0].Op == Alloc && arg.Holds(f.key.Args[0]) })
			})
		}
		p.forget(n)
		if p.Cancel != nil && n.Type.Is(Error) && (p.Ended(call.Heeds()) || call.Calls("fmt.Errorf")) {
			p.set(n, isCanceled)
		}
	default:
		p.forget(n)
	}
}
