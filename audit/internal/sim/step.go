package sim

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
)

// The bounds on the rounds of a loop.
const (
	likelyRounds  = 2  // of a loop whose end is unknown
	maxRounds     = 3  // the same, at most
	countedRounds = 12 // of a loop that counts to a known number
)

type loopState struct {
	rounds  int
	counted bool
}

// get returns the value of v in f.
func (m *machine) get(f *Frame, v ssa.Value) *Value {
	switch v := v.(type) {
	case nil:
		return nil
	case *ssa.Const:
		return m.constant(v)
	case *ssa.Function:
		return m.closure(v, nil, token.NoPos)
	case *ssa.Global:
		if m.globals[v] == nil {
			m.globals[v] = &Value{Type: v.Type(), Source: v, Outside: true, lo: 1, hi: 1}
		}
		return m.globals[v]
	}
	return f.regs[f.shape.registers[v]]
}

func (m *machine) getAll(f *Frame, values []ssa.Value) []*Value {
	all := make([]*Value, len(values))
	for i, v := range values {
		all[i] = m.get(f, v)
	}
	return all
}

func (f *Frame) set(register ssa.Value, v *Value) {
	if v.Source == nil {
		v.Source = register
	}
	if v.Type == nil {
		v.Type = register.Type()
	}
	f.regs[f.shape.registers[register]] = v
}

// tuple returns the one value, or a value that holds all of them.
func (m *machine) tuple(values ...*Value) *Value {
	if len(values) == 1 {
		return values[0]
	}
	return &Value{items: values}
}

// step carries out the next instruction of g.
func (m *machine) step(g *Goroutine) {
	f := g.top
	instr := f.block.Instrs[f.next]
	at := site{g: g, frame: f, instr: instr, pos: instr.Pos(), parent: f.Entry}
	if m.pauses(at) {
		return
	}
	f.next++
	switch in := instr.(type) {
	case *ssa.Call:
		m.prepare(f, &in.Call)(at, func(v *Value) { f.set(in, v) })
	case *ssa.Go:
		call := m.prepare(f, &in.Call)
		m.spawn(at, m.emit(at, Go), func(at site) { call(at, func(*Value) {}) })
	case *ssa.Defer:
		m.deferCall(at, in)
	case *ssa.RunDefers:
		if n := len(f.defers); n > 0 {
			call := f.defers[n-1]
			f.defers, f.next = f.defers[:n-1], f.next-1
			call()
		}
	case *ssa.Return:
		if !at.pos.IsValid() && f.Fn.Syntax() != nil {
			at.pos = f.Fn.Syntax().End() - 1
		}
		f.Return, g.top = m.emit(at, Return, m.getAll(f, in.Results)...), f.below
		f.then(m.tuple(f.Return.Args...))
	case *ssa.Panic:
		m.cut(g)
	case *ssa.Jump:
		m.jump(at, f.block.Succs[0])
	case *ssa.If:
		m.branch(at, in)
	case *ssa.Send:
		m.communicate(&exchange{at, []Case{{m.get(f, in.Chan), m.get(f, in.X), in.Pos()}}, true, false, func(int, *Value, bool) {}})
	case *ssa.Select:
		m.selectCase(at, in)
	case *ssa.Store:
		m.assign(at, m.get(f, in.Addr), m.get(f, in.Val))
	case *ssa.MapUpdate:
		table, key := m.get(f, in.Map), m.get(f, in.Key)
		table.items, table.exact, table.length, table.lo = append(slices.Clip(table.items), key), false, nil, table.hi
		if m.assign(at, m.variable(table, keyOf(key), nil), m.get(f, in.Value)); table.Shared() {
			m.escape(key)
		}
	case *ssa.UnOp:
		m.unary(at, in)
	case ssa.Value:
		f.set(in, m.evaluate(at, in))
	}
}

func (m *machine) assign(at site, p, v *Value) {
	if array, ok := p.Root().Source.(*ssa.Alloc); !ok || array.Comment != "varargs" {
		m.emit(at, Store, p, v)
	}
	m.store(p, v)
}

func (m *machine) deferCall(at site, in *ssa.Defer) {
	owner := at.frame
	for in.DeferStack != nil && owner.below != nil && (isRangeBody(owner.Fn) || owner.Fn != outsideRange(in.Parent())) {
		owner = owner.below
	}
	call := m.prepare(at.frame, &in.Call)
	at.deferred = m.emit(at, Defer)
	owner.defers = append(owner.defers, func() { call(at, func(*Value) {}) })
	m.note(at)
}

// isRangeBody reports whether fn is the body of a range over a function.
func isRangeBody(fn *ssa.Function) bool { return fn.Synthetic != "" && fn.Parent() != nil }

func outsideRange(fn *ssa.Function) *ssa.Function {
	for isRangeBody(fn) {
		fn = fn.Parent()
	}
	return fn
}

func (m *machine) unary(at site, in *ssa.UnOp) {
	f := at.frame
	switch x := m.get(f, in.X); in.Op {
	case token.ARROW:
		m.communicate(&exchange{at, []Case{{x, nil, in.Pos()}}, true, in.CommaOk, func(_ int, v *Value, ok bool) {
			if in.CommaOk {
				v = m.tuple(v, m.boolean(ok))
			}
			f.set(in, v)
		}})
	case token.MUL:
		if len(m.Goroutines) > 1 || m.Cancel != nil && x.Outside {
			m.emit(at, Load, x)
		}
		f.set(in, m.load(x, in.Type()))
	case token.NOT:
		f.set(in, m.not(x))
	default:
		f.set(in, m.unknown(in.Type(), x))
	}
}

func (m *machine) selectCase(at site, in *ssa.Select) {
	x := &exchange{at: at, blocking: in.Blocking}
	for _, s := range in.States {
		x.cases = append(x.cases, Case{m.get(at.frame, s.Chan), m.get(at.frame, s.Send), s.Pos})
	}
	x.wantsOK = slices.ContainsFunc(*in.Referrers(), func(use ssa.Instruction) bool {
		ok, is := use.(*ssa.Extract)
		return is && ok.Index == 1
	})
	x.then = func(index int, v *Value, ok bool) {
		results := []*Value{m.number(types.Typ[types.Int], int64(index)), m.boolean(ok)}
		for i, c := range x.cases {
			if c.Sent == nil && i == index {
				results = append(results, v)
			} else if c.Sent == nil {
				results = append(results, m.zero(nil))
			}
		}
		at.frame.set(in, m.tuple(results...))
	}
	m.communicate(x)
}

// evaluate returns the value of an instruction that has no other effect.
func (m *machine) evaluate(at site, instr ssa.Value) *Value {
	get, t := func(v ssa.Value) *Value { return m.get(at.frame, v) }, instr.Type()
	switch in := instr.(type) {
	case *ssa.Alloc:
		v := m.fresh(t)
		v.content = m.zero(elem(t))
		return v
	case *ssa.MakeChan:
		v := m.fresh(t)
		v.ch = &channel{size: get(in.Size)}
		return v
	case *ssa.MakeMap:
		v := m.fresh(t)
		v.exact = true
		return v
	case *ssa.MakeSlice:
		v := m.fresh(t)
		v.length, v.exact = get(in.Len), get(in.Len).IsZero()
		return v
	case *ssa.MakeClosure:
		return m.closure(in.Fn.(*ssa.Function), m.getAll(at.frame, in.Bindings), in.Pos())
	case *ssa.MakeInterface:
		return m.box(get(in.X), in.X.Type())
	case *ssa.ChangeType:
		return get(in.X)
	case *ssa.ChangeInterface:
		return get(in.X)
	case *ssa.Convert:
		if x := get(in.X); x.IsInteger() && isBasic(t, types.IsInteger) {
			return x
		}
		return m.unknown(t, get(in.X))
	case *ssa.TypeAssert:
		return m.assert(get(in.X), in)
	case *ssa.BinOp:
		return m.binary(in.Op, get(in.X), get(in.Y), t)
	case *ssa.Extract:
		return get(in.Tuple).items[in.Index]
	case *ssa.FieldAddr:
		x := get(in.X)
		m.over = m.over || x.IsZero()
		x.lo = x.hi
		return m.variable(x, alias.Field(in.X.Type(), in.Field), t)
	case *ssa.Field:
		return m.field(get(in.X), alias.Field(in.X.Type(), in.Field), t)
	case *ssa.IndexAddr:
		return m.variable(get(in.X), keyOf(get(in.Index)), t)
	case *ssa.Index:
		return m.field(get(in.X), keyOf(get(in.Index)), t)
	case *ssa.Slice:
		return m.slice(get(in.X), get(in.Low), get(in.High), t)
	case *ssa.Lookup:
		v, ok := m.lookup(get(in.X), get(in.Index), elem(in.X.Type()))
		if in.CommaOk {
			return m.tuple(v, ok)
		}
		return v
	case *ssa.Range:
		return &Value{From: []*Value{get(in.X), m.lengthOf(get(in.X))}} // lo counts the rounds
	case *ssa.Next:
		it, results := get(in.Iter), t.(*types.Tuple)
		more := m.binary(token.LSS, m.number(types.Typ[types.Int], it.lo), it.From[1], results.At(0).Type())
		it.lo++
		return m.tuple(more, m.anyElement(it.From[0], results.At(1).Type()), m.anyElement(it.From[0], results.At(2).Type()))
	}
	return m.unknown(t)
}

// box returns x, which is of type t, as the value of an interface.
func (m *machine) box(x *Value, t types.Type) *Value {
	if types.IsInterface(t) { // a type parameter
		return x
	}
	if _, isPointer := t.Underlying().(*types.Pointer); !isPointer && !x.NonZero() && x.ch == nil {
		boxed := m.fresh(t)
		boxed.base, boxed.From, boxed.Cause, boxed.tainted = x, []*Value{x}, x.Cause, x.tainted
		x = boxed
	}
	if x.dynamic = t; x.Cause == nil && m.Cancel != nil && types.Implements(t, errorType.Underlying().(*types.Interface)) {
		if inner := x.Find(func(v *Value) bool { return v.Cause != nil }); inner != nil {
			x.Cause, x.wraps = inner.Cause, inner.wraps
		}
	}
	return x
}

func (m *machine) assert(x *Value, in *ssa.TypeAssert) *Value {
	ok := m.unknown(types.Typ[types.Bool], x)
	ok.tainted = ok.tainted || x.Cause != nil
	if _, generic := in.AssertedType.(*types.TypeParam); x.IsZero() {
		ok = m.boolean(false)
	} else if x.dynamic != nil && !generic {
		ok = m.boolean(types.AssignableTo(x.dynamic, in.AssertedType))
	}
	if isBasic(in.AssertedType, types.IsConstType) {
		x = m.unknown(in.AssertedType, x)
	}
	if in.CommaOk {
		return m.tuple(x, ok)
	}
	return x
}

func (m *machine) branch(at site, in *ssa.If) {
	f, cond := at.frame, m.get(at.frame, in.Cond)
	value, known := m.truth(cond)
	if !known && cond.tainted {
		m.cut(at.g)
		return
	}
	succs, loop := f.block.Succs, f.shape.loops[f.block.Index]
	leaves := loop != nil && loop.Has(succs[0]) != loop.Has(succs[1])
	x, y, _ := cond.Compares()
	if known && leaves && x != nil && x.IsInteger() && !isSelectIndex(x) {
		f.loops[loop.Head.Index].counted = true
	}
	if !known {
		switch value = f.shape.remaining[succs[0].Index] >= f.shape.remaining[succs[1].Index]; {
		case leaves && f.loops[loop.Head.Index].rounds >= maxRounds:
			value, known = !loop.Has(succs[0]), true
		case x != nil && contract.IsError(x.Type):
			value = y.IsZero() != cond.test.negated // calls are likely to succeed
		case leaves:
			value = loop.Has(succs[0]) == (f.loops[loop.Head.Index].rounds < likelyRounds)
		}
		if side := int(bit(value)); !known && m.choose(at, []int{side, 1 - side}) == 1 {
			value = !value
		}
		m.assume(cond, value)
		known = false
	}
	next := succs[1-bit(value)]
	if x == nil || !isSelectIndex(x) {
		at.pos = in.Cond.Pos()
		e := m.emit(at, Branch, cond)
		e.Block, e.Guessed = next, !known
	}
	m.jump(at, next)
}

func isSelectIndex(v *Value) bool {
	extract, ok := v.Source.(*ssa.Extract)
	if ok {
		_, ok = extract.Tuple.(*ssa.Select)
	}
	return ok && extract.Index == 0
}

func (m *machine) jump(at site, to *ssa.BasicBlock) {
	f := at.frame
	if loop := f.shape.loops[to.Index]; loop != nil && loop.Head == to {
		state := &f.loops[to.Index]
		if !loop.Has(f.block) {
			*state = loopState{}
		} else {
			m.emit(at, Repeat).Loop = loop
			m.rounds++
			if state.rounds++; state.rounds > countedRounds || state.rounds > maxRounds && !state.counted {
				m.cut(at.g)
				return
			}
		}
	}
	edge := slices.Index(to.Preds, f.block)
	var values []*Value
	for _, instr := range to.Instrs {
		phi, ok := instr.(*ssa.Phi)
		if !ok {
			break
		}
		values = append(values, m.get(f, phi.Edges[edge]))
	}
	for i, v := range values {
		f.set(to.Instrs[i].(*ssa.Phi), v)
	}
	f.block, f.next = to, len(values)
}
