package model

import "slices"

// A fact says that key has the same value as val, which may be a marker.
type fact struct{ key, val *Node }

// maxFacts bounds what a path remembers. The oldest facts go first.
const maxFacts = 24

// The markers.
var (
	isZero     = &Node{Instr: &Instr{Op: Const}}
	isSet      = &Node{Instr: &Instr{Op: Alloc}}
	isCanceled = &Node{Instr: &Instr{Op: Alloc}} // an error that stems from the cancel
)

func (n *Node) marker() bool { return n.Frame == nil }

func (p *Path) get(key *Node) *Node {
	for _, f := range p.facts {
		if f.key == key {
			return f.val
		}
	}
	return nil
}

func (p *Path) drop(match func(fact) bool) {
	if slices.ContainsFunc(p.facts, match) {
		p.facts = slices.DeleteFunc(slices.Clone(p.facts), match)
	}
}

func (p *Path) set(key, val *Node) {
	if key.marker() || p.get(key) == val {
		return
	}
	p.drop(func(f fact) bool { return f.key == key })
	p.facts = append(slices.Clip(p.facts[max(0, len(p.facts)+1-maxFacts):]), fact{key, val})
}

// bind notes that key now has the value val, if that can decide a branch.
func (p *Path) bind(key, val *Node) {
	if val != key && (val.marker() || val.Op == Const || val.Type.Is(Bool|Error|Chan|Closer) || key.Maker().Op == Call && val.Type.Is(Nilable|Struct)) {
		p.set(key, val)
	} else if val != key {
		p.drop(func(f fact) bool { return f.key == key })
	}
}

// forget drops what was known of n, which is being computed anew.
func (p *Path) forget(n *Node) {
	p.drop(func(f fact) bool { return f.key == n || f.val == n })
}

// leave drops the facts that are of no use once frame has returned.
func (p *Path) leave(frame *Frame) {
	before := p.facts
	p.drop(func(f fact) bool {
		owner := f.key.Frame
		if f.key.Op == Content {
			owner = f.key.Args[0].Frame
		}
		return owner == frame && !slices.ContainsFunc(before, func(g fact) bool { return g.val == f.key })
	})
}

// tracked reports whether the place n is a flag or error variable that only its
// own thread assigns.
func (n *Node) tracked() bool {
	if n.Index == 1 {
		return true
	}
	stores := n.Stores()
	return len(stores) > 0 && !slices.ContainsFunc(stores, func(s *Node) bool {
		return s.Thread() != n.Thread() || !s.Args[1].Type.Is(Bool|Error)
	})
}

func (p *Path) load(n *Node) {
	place := n.Args[0].Origin()
	if place == nil || place.Name == element || slices.ContainsFunc(place.Stores(), func(s *Node) bool { return n.In(s.Thread()) == nil }) {
		p.forget(n)
		return
	}
	content := n.Flow().intern(Content, place, place.Name, n.Type)
	switch val := p.get(content); {
	case val == n:
	case val != nil:
		p.set(n, val)
	default:
		if p.forget(n); place.Op == Alloc {
			if sources := n.sources(); len(sources) == 1 && sources[0].Op != Content {
				p.bind(n, p.Value(sources[0]))
			} else {
				p.bind(content, n)
			}
		}
	}
}

// Value returns the value that n is a copy of on this path.
func (p *Path) Value(n *Node) *Node {
	for range maxFacts {
		next := p.get(n)
		switch {
		case next != nil && !next.marker():
		case next != nil || n.marker():
			return n
		case n.Op == Copy && (!n.Type.Is(Error) || n.Args[0].Type.Is(Abstract)): // a concrete value makes an error that is not nil
			next = n.Args[0]
		default:
			if next = n.bound(); next == nil {
				return n
			}
		}
		n = next
	}
	return n
}

// Returns reports whether one of the results of ret holds v on this path.
func (p *Path) Returns(ret, v *Node) bool {
	return slices.ContainsFunc(ret.Args, func(r *Node) bool {
		r = p.Value(r)
		return !r.marker() && !p.IsZero(r) && !r.Type.Is(Error) && r.Holds(v)
	})
}

// IsZero reports whether n is known to be nil or false on this path.
func (p *Path) IsZero(n *Node) bool {
	truth, known := p.Truth(n)
	return known && !truth
}

// Truth reports whether n is true or not nil on this path, if that is known.
func (p *Path) Truth(n *Node) (truth, known bool) {
	truth, known = p.truth(n)
	return truth && known, known
}

func (p *Path) truth(n *Node) (truth, known bool) {
	v, positive := p.subject(n, true)
	if marker := p.get(v); marker != nil {
		return (marker != isZero) == positive, true
	}
	if err, target := p.comparison(v); target != nil && p.get(err) == isCanceled {
		return (isContextError(target) == (v.Name != "!=")) == positive, true
	} else if target != nil && p.IsZero(err) {
		return (v.Name == "!=") == positive, true
	}
	switch v.Op {
	case Const:
		return (v.Name != "") == positive, true
	case Alloc, MakeChan, Closure, Copy:
		return positive, true
	case Load:
		return positive, v.Type.Is(Error) && v.Args[0].Op == Global
	case Call:
		if len(v.Args) == 1 && v.Type.Is(Bool) && v.Args[0].Type.Is(Error) { // such as os.IsNotExist
			other := p.get(p.Value(v.Args[0])) == isCanceled && v.Says("found", "exist", "exists", "conflict")
			return !positive, other || p.IsZero(v.Args[0])
		}
		return positive, v.Calls("errors.New", "fmt.Errorf")
	case OK:
		return positive, v.Args[0].Ticks()
	case Binary:
		if a, b := p.Value(v.Args[0]), p.Value(v.Args[1]); a.Op == Const && b.Op == Const && (v.Name == "==" || v.Name == "!=") {
			return ((a.Name == b.Name) == (v.Name == "==")) == positive, true
		}
	}
	return false, false
}

// subject strips negations and comparisons with zero from a condition with the
// given outcome. It returns the value tested, and whether that is set.
func (p *Path) subject(cond *Node, truth bool) (*Node, bool) {
	for range maxFacts {
		switch cond = p.Value(cond); {
		case cond.Op == Not:
			cond, truth = cond.Args[0], !truth
		case cond.Op == Binary && (cond.Name == "==" || cond.Name == "!=") && cond.Args[1].IsZero():
			cond, truth = cond.Args[0], truth == (cond.Name == "!=")
		default:
			return cond, truth
		}
	}
	return cond, truth
}

// comparison takes apart a test of an error against a package-level one.
func (p *Path) comparison(v *Node) (err, target *Node) {
	if v.Calls("errors.Is") || v.Op == Binary && v.Args[0].Type.Is(Error) {
		if t := v.Args[1]; t.Op == Load && t.Args[0].Op == Global {
			return p.Value(v.Args[0]), t.Args[0]
		}
	}
	return nil, nil
}

// assume notes the outcome of a condition, and reports whether it is possible.
func (p *Path) assume(cond *Node, outcome bool) bool {
	if truth, known := p.Truth(cond); known {
		return truth == outcome
	}
	v, truth := p.subject(cond, outcome)
	switch {
	case v.Op == Binary && v == cond: // seldom tested twice
	case truth:
		p.set(v, isSet)
	default:
		p.set(v, isZero)
	}
	return true
}

// Fails returns the error that the branch n has found not to be nil, or nil.
func (n *Node) Fails() *Node {
	if n.Op == Branch {
		if v, set := new(Path).subject(n.Args[0], n.Index == 1); set && v.Type.Is(Error) {
			return v
		}
	}
	return nil
}

// Nil returns the value that the branch n has found to be nil, or nil.
func (n *Node) Nil() *Node {
	if n.Op == Branch {
		if v, set := new(Path).subject(n.Args[0], n.Index == 1); !set && v.Type.Is(Nilable) {
			return v
		}
	}
	return nil
}

// Empty reports whether the branch n has found that the receive or call from
// gave nothing: its "ok" is false, or its value nil or of no length.
func (n *Node) Empty(from *Node) bool {
	if n.Op != Branch {
		return false
	}
	v, set := new(Path).subject(n.Args[0], n.Index == 1)
	if v.Op == Binary && v.Name == ">" && v.Args[1].IsZero() {
		v = v.Args[0]
	}
	if v.Calls("builtin.len") {
		v = v.Args[0]
	}
	if v.Op == OK {
		return !set && (v.Args[0] == from || v.Args[0] == from.Select())
	}
	return !set && !v.Type.Is(Error) && (v.Maker() == from || v.Origin() == from)
}
