package model

import (
	"go/token"
	"slices"
	"strconv"
)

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

// A Usage tells what the whole package does with a field or global variable.
type Usage struct {
	Capacities []int    // of the channels assigned to it; -1 if not constant
	Makers     []string // the callees whose results are assigned to it; "" for other values
	Readers    []*Func  // the functions that read it
	Senders    []*Func
	Receivers  []*Func
	Closers    []*Func
}

// Usage returns the usage of the field or global that n was read from.
func (n *Node) Usage() Usage {
	if o := n.Origin(); o != nil && o.Op == Content {
		if u := n.Flow().pkg.fields[o.Name]; u != nil {
			return *u
		}
	}
	return Usage{}
}

// Confines reports whether the named field is private to the flow's functions.
func (f *Flow) Confines(field string) bool {
	u := f.pkg.fields[field]
	return u != nil && !token.IsExported((&Instr{Name: field}).Verb()) && !slices.ContainsFunc(u.Readers, func(fn *Func) bool { return !f.Has(fn) })
}

// Has reports whether fn is part of the flow.
func (f *Flow) Has(fn *Func) bool {
	return slices.ContainsFunc(f.frames, func(frame *Frame) bool { return frame.Func == fn })
}

// Locks reports whether fn takes a lock.
func (fn *Func) Locks() bool {
	return slices.ContainsFunc(fn.Instrs, func(in Instr) bool { return in.Op == Call && (in.Verb() == "Lock" || in.Verb() == "RLock") })
}

func (p *Package) indexFields() {
	p.fields = map[string]*Usage{}
	for _, fn := range p.funcs {
		if p.foreign[fn] {
			continue
		}
		operand := func(in *Instr, i int) *Instr {
			for in = &fn.Instrs[in.Operands[i]]; in.Op == Copy; {
				in = &fn.Instrs[in.Operands[0]]
			}
			return in
		}
		usage := func(addr *Instr) *Usage {
			if addr.Op == Load {
				addr = operand(addr, 0)
			}
			if addr.Op != Global && (addr.Op != Field || addr.Name == element) {
				return new(Usage)
			}
			if p.fields[addr.Name] == nil {
				p.fields[addr.Name] = new(Usage)
			}
			return p.fields[addr.Name]
		}
		for i := range fn.Instrs {
			switch in := &fn.Instrs[i]; {
			case in.Op == Load && in.Type.Is(Chan):
				u := usage(in)
				u.Readers = append(u.Readers, fn)
			case in.Op == Send:
				u := usage(operand(in, 0))
				u.Senders = append(u.Senders, fn)
			case in.Op == Recv:
				u := usage(operand(in, 0))
				u.Receivers = append(u.Receivers, fn)
			case in.Op == Call && in.Name == "builtin.close":
				u := usage(operand(in, 0))
				u.Closers = append(u.Closers, fn)
			case in.Op == Store && operand(in, 1).Op == Extract:
				u := usage(operand(in, 0))
				u.Makers, u.Capacities = append(u.Makers, operand(operand(in, 1), 0).Name), append(u.Capacities, -1)
			case in.Op == Store && operand(in, 1).Type.Is(Context):
				u := usage(operand(in, 0))
				u.Makers = append(u.Makers, "")
			case in.Op == Store && operand(in, 1).Type.Is(Chan) && operand(in, 1).Op != Const:
				capacity := -1
				if ch := operand(in, 1); ch.Op == MakeChan && operand(ch, 0).Op == Const {
					capacity, _ = strconv.Atoi(operand(ch, 0).Name)
				}
				u := usage(operand(in, 0))
				u.Capacities = append(u.Capacities, capacity)
			}
		}
	}
}
