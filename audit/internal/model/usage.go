package model

import (
	"go/token"
	"maps"
	"slices"
	"strconv"
)

// A Usage tells what the whole package does with a field or global variable,
// or with the elements of one. It connects functions that share no flow.
type Usage struct {
	Capacities []int    // of the channels assigned to it; -1 if not constant
	Makers     []string // the callees whose results are assigned to it; "" for other values
	Readers    []*Func
	Receivers  []*Func
	Sends      []RemoteSend
}

// A RemoteSend is a send on a channel that is kept in a field or variable.
type RemoteSend struct {
	Func   *Func
	Pos    token.Pos
	Plain  bool // not in a select
	Locked bool // between a Lock and its Unlock, as the source reads
}

// Usage returns the usage of the field or global that n was read from.
func (n *Node) Usage() Usage {
	if o := n.Origin(); o != nil && o.Op == Content {
		return n.Flow().pkg.usage(o.Name)
	}
	return Usage{}
}

// MadeBy reports whether all that is assigned comes from the named function.
func (u Usage) MadeBy(callee string) bool {
	return len(u.Makers) > 0 && !slices.ContainsFunc(u.Makers, func(name string) bool { return name != callee })
}

func (p *Package) usage(name string) Usage {
	if u := p.fields[name]; u != nil {
		return *u
	}
	return Usage{}
}

// Remote returns the sends, outside the flow, on a field or table that the
// channel n is read from or put in, unless others receive from it there too.
func (n *Node) Remote() (sends []RemoteSend) {
	f := n.Flow()
	usages := []Usage{n.Usage()}
	for _, store := range f.byOp[Store] {
		if !store.Args[1].Type.Is(Chan) || !store.Args[1].Is(n) {
			continue
		}
		name := store.Args[0].Name
		if name == element {
			if table := store.Args[0].Args[0].Origin(); table != nil && table.Op == Content {
				name = table.Name + element
			}
		}
		usages = append(usages, f.pkg.usage(name))
	}
	for _, u := range usages {
		if slices.ContainsFunc(u.Receivers, func(fn *Func) bool { return !f.Has(fn) }) && n.Origin() != nil && n.Origin().Op != MakeChan {
			continue
		}
		for _, send := range u.Sends {
			if !f.Has(send.Func) {
				sends = append(sends, send)
			}
		}
	}
	return sends
}

// Confines reports whether the named field is private to the flow's functions.
func (f *Flow) Confines(field string) bool {
	readers := f.pkg.usage(field).Readers
	return len(readers) > 0 && !token.IsExported(bare(field)) &&
		!slices.ContainsFunc(readers, func(fn *Func) bool { return !f.Has(fn) })
}

// Has reports whether fn is part of the flow.
func (f *Flow) Has(fn *Func) bool {
	return slices.ContainsFunc(f.frames, func(frame *Frame) bool { return frame.Func == fn })
}

func (p *Package) indexFields() {
	p.fields = map[string]*Usage{}
	for _, key := range slices.Sorted(maps.Keys(p.funcs)) {
		if fn := p.funcs[key]; !p.foreign[fn] {
			for i := range fn.Instrs {
				p.indexInstr(fn, &fn.Instrs[i])
			}
		}
	}
}

func (p *Package) indexInstr(fn *Func, in *Instr) {
	usage := func() *Usage {
		name := fn.variable(fn.operand(in, 0))
		if name == "" {
			return new(Usage)
		}
		if p.fields[name] == nil {
			p.fields[name] = new(Usage)
		}
		return p.fields[name]
	}
	switch {
	case in.Op == Load && in.Type.Is(Chan):
		u := usage()
		u.Readers = append(u.Readers, fn)
	case in.Op == Send:
		u := usage()
		u.Sends = append(u.Sends, RemoteSend{fn, in.pos, !in.IsCase(), fn.lockedAt(in.pos)})
	case in.Op == Recv:
		u := usage()
		u.Receivers = append(u.Receivers, fn)
	case in.Op == Store:
		v, capacity, maker := fn.operand(in, 1), -1, ""
		switch {
		case v.Op == Const || !v.Type.Is(Chan|Context) && v.Op != Extract:
			return
		case v.Op == MakeChan && fn.operand(v, 0).Op == Const:
			capacity, _ = strconv.Atoi(fn.operand(v, 0).Name) // zero has no name
		case v.Op == Extract:
			maker = fn.operand(v, 0).Name
		case v.Op == Call:
			maker = v.Name
		}
		u := usage()
		u.Capacities, u.Makers = append(u.Capacities, capacity), append(u.Makers, maker)
	}
}

// operand returns the i-th operand of in, less any conversions.
func (fn *Func) operand(in *Instr, i int) *Instr {
	for in = &fn.Instrs[in.Operands[i]]; in.Op == Copy; {
		in = &fn.Instrs[in.Operands[0]]
	}
	return in
}

// variable names the field or global that v is the address or value of, if any.
func (fn *Func) variable(v *Instr) string {
	if v.Op == Load {
		v = fn.operand(v, 0)
	}
	switch {
	case v.Op == Field && v.Name == element:
		if table := fn.variable(fn.operand(v, 0)); table != "" {
			return table + element
		}
	case v.Op == Field || v.Op == Global:
		return v.Name
	}
	return ""
}

// lockedAt guesses from the order of the source whether a lock is held at pos.
func (fn *Func) lockedAt(pos token.Pos) bool {
	held := 0
	for i := range fn.Instrs {
		if in := &fn.Instrs[i]; in.Op == Call && !in.Deferred && Says(in.Verb(), "lock", "unlock") {
			switch unlocks := Says(in.Verb(), "unlock"); {
			case in.pos > pos && unlocks:
				return true
			case in.pos < pos && unlocks:
				held--
			case in.pos < pos:
				held++
			}
		}
	}
	return held > 0 || Says(fn.Verb(), "locked")
}
