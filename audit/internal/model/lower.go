package model

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"
)

// A lowering turns one SSA function into a Func. Blocks give way to edges
// between instructions, each outcome of a condition or select becomes an
// instruction, and deferred calls are spelled out before each return.
type lowering struct {
	*builder
	fn     *Func
	ids    map[ssa.Value]int32
	blocks []int32
	defers []*ssa.Defer
	noted  map[*ssa.Defer]int32
	last   int32 // the instruction that the next one follows
}

func (b *builder) lower(src *ssa.Function) *Func {
	key := b.key(src)
	if fn := b.pkg.funcs[key]; fn != nil || src.Blocks == nil {
		return fn
	}
	fn := &Func{Key: key, Yield: src.Synthetic == "range-over-func yield", syntax: src.Syntax(), inScope: b.inScope(src)}
	b.pkg.funcs[key] = fn
	l := lowering{builder: b, fn: fn, ids: map[ssa.Value]int32{}, noted: map[*ssa.Defer]int32{}}
	l.add(Instr{Op: Entry, pos: src.Pos()})
	for i, p := range src.Params {
		l.ids[p] = l.add(Instr{Op: Param, Index: i, Name: p.Name(), Type: b.types.of(p.Type())})
	}
	for i, v := range src.FreeVars {
		l.ids[v] = l.add(Instr{Op: FreeVar, Index: i, Name: v.Name(), Type: b.types.of(v.Type())})
	}
	for _, block := range src.Blocks {
		l.blocks = append(l.blocks, l.add(Instr{}))
		for _, in := range block.Instrs {
			if d, ok := in.(*ssa.Defer); ok {
				l.defers = append(l.defers, d)
				l.noted[d] = l.add(Instr{})
			}
		}
	}
	slices.SortFunc(l.defers, func(a, b *ssa.Defer) int { return int(b.Pos() - a.Pos()) })
	l.link(0, l.blocks[0])
	for _, block := range src.DomPreorder() {
		if block != src.Recover {
			l.last = l.blocks[block.Index]
			for _, in := range block.Instrs {
				l.instr(in)
			}
		}
	}
	for _, literal := range src.AnonFuncs {
		if lowered := b.lower(literal); lowered != nil {
			fn.literals = append(fn.literals, lowered)
		}
	}
	return fn
}

func (l *lowering) add(in Instr) int32 {
	l.fn.Instrs = append(l.fn.Instrs, in)
	return int32(len(l.fn.Instrs) - 1)
}

func (l *lowering) link(from, to int32) {
	l.fn.Instrs[from].Succs = append(l.fn.Instrs[from].Succs, to)
}

// step makes id the next instruction.
func (l *lowering) step(id int32) int32 {
	l.link(l.last, id)
	l.last = id
	return id
}

// value returns the instruction for v, reserving one if v comes later.
func (l *lowering) value(v ssa.Value) int32 {
	if id, ok := l.ids[v]; ok {
		return id
	}
	in := Instr{Type: l.types.of(v.Type())}
	switch v := v.(type) {
	case *ssa.Const:
		in.Op = Const
		if v.Value != nil && !slices.Contains([]string{"0", "false", `""`}, v.Value.String()) {
			in.Name = v.Value.String()
		}
	case *ssa.Global:
		in.Op, in.Name = Global, v.Pkg.Pkg.Path()+"."+v.Name()
	case *ssa.Function:
		in.Op, in.Name = Closure, l.refer(v)
	}
	l.ids[v] = l.add(in)
	return l.ids[v]
}

func (l *lowering) values(vs ...ssa.Value) []int32 {
	ids := make([]int32, len(vs))
	for i, v := range vs {
		ids[i] = l.value(v)
	}
	return ids
}

// define makes in the next instruction and the meaning of v.
func (l *lowering) define(v ssa.Value, in Instr) {
	id := l.value(v)
	if in.Type == (Type{}) {
		in.Type = l.types.of(v.Type())
	}
	if !in.pos.IsValid() {
		in.pos = v.Pos()
	}
	l.fn.Instrs[id] = in
	l.step(id)
}

func (l *lowering) instr(in ssa.Instruction) {
	switch in := in.(type) {
	case *ssa.Jump:
		l.edge(l.last, in.Block(), 0)
	case *ssa.If:
		from := l.last
		for i := range 2 {
			if try := l.fn.Instrs[from]; try.Op == Try {
				l.edge([]int32{try.Operands[0], from}[i], in.Block(), i)
				continue
			}
			if recovered(in.Cond, i == 0) {
				continue // a panic is no cancel
			}
			branch := l.add(Instr{Op: Branch, Index: 1 - i, Operands: l.values(in.Cond), pos: in.Cond.Pos()})
			l.link(from, branch)
			l.edge(branch, in.Block(), i)
		}
	case *ssa.Return:
		l.step(l.add(Instr{Op: Return, Operands: l.values(in.Results...), pos: in.Pos()}))
	case *ssa.Send:
		l.step(l.add(Instr{Op: Send, Operands: l.values(in.Chan, in.X), pos: in.Pos()}))
	case *ssa.Store:
		l.step(l.add(Instr{Op: Store, Operands: l.values(in.Addr, in.Val), pos: in.Pos()}))
	case *ssa.MapUpdate:
		entry := l.add(Instr{Op: Field, Name: element, Operands: l.values(in.Map)})
		l.step(l.add(Instr{Op: Store, Name: "map", Operands: []int32{entry, l.value(in.Value), l.value(in.Key)}, pos: in.Pos()}))
	case *ssa.Go:
		l.step(l.add(l.call(Go, in.Common())))
	case *ssa.Defer:
		call := l.call(Defer, in.Common())
		l.fn.Instrs[l.noted[in]] = call
		l.step(l.noted[in])
	case *ssa.RunDefers:
		for _, d := range l.defers {
			if reaches(d.Block(), in.Block()) {
				call := l.call(Call, d.Common())
				call.Deferred, call.Index = true, int(l.noted[d])
				l.step(l.add(call))
			}
		}
	case *ssa.Select:
		l.selection(in)
	case *ssa.BinOp:
		if !l.try(in) {
			l.define(in, Instr{Op: Binary, Name: in.Op.String(), Operands: l.values(in.X, in.Y)})
		}
	case ssa.Value:
		l.define(in, l.expr(in))
		if call, ok := in.(*ssa.Call); ok && call.Call.IsInvoke() && noReturn(call.Call.Method) {
			l.last = l.add(Instr{})
		}
	}
}

func (l *lowering) selection(sel *ssa.Select) {
	in := Instr{Op: Select}
	if !sel.Blocking {
		in.Name = "default"
	}
	for _, state := range sel.States {
		c := Instr{Op: Recv, Index: int(l.value(sel)), Operands: l.values(state.Chan), pos: state.Pos}
		if state.Send != nil {
			c.Op, c.Operands = Send, l.values(state.Chan, state.Send)
		} else if ch, ok := state.Chan.Type().Underlying().(*types.Chan); ok {
			c.Type = l.types.of(ch.Elem())
		}
		in.Operands = append(in.Operands, l.add(c))
	}
	l.define(sel, in)
}

// try lowers the comparison by which SSA finds the chosen case of a select.
func (l *lowering) try(cmp *ssa.BinOp) bool {
	index, ok := cmp.X.(*ssa.Extract)
	if !ok || index.Index != 0 {
		return false
	}
	sel, ok := index.Tuple.(*ssa.Select)
	if !ok {
		return false
	}
	i, _ := constant.Int64Val(cmp.Y.(*ssa.Const).Value)
	c := l.fn.Instrs[l.value(sel)].Operands[i]
	l.define(cmp, Instr{Op: Try, Operands: []int32{c}})
	l.link(l.last, c)
	if len(*cmp.Referrers()) == 0 { // both ways lead to the same place
		l.link(c, l.step(l.add(Instr{})))
	}
	return true
}

// edge links from to the i-th successor of block, assigning its phis.
func (l *lowering) edge(from int32, block *ssa.BasicBlock, i int) {
	to := block.Succs[i]
	var moves []int32
	for _, in := range to.Instrs {
		if phi, ok := in.(*ssa.Phi); ok {
			moves = append(moves, l.values(phi, phi.Edges[slices.Index(to.Preds, block)])...)
		}
	}
	if moves != nil {
		move := l.add(Instr{Op: Move, Operands: moves})
		l.link(from, move)
		from = move
	}
	l.link(from, l.blocks[to.Index])
}

func reaches(from, to *ssa.BasicBlock) bool {
	if from.Dominates(to) {
		return true
	}
	seen := map[*ssa.BasicBlock]bool{}
	for queue := []*ssa.BasicBlock{from}; len(queue) > 0; queue = queue[1:] {
		if b := queue[0]; !seen[b] {
			seen[b] = true
			queue = append(queue, b.Succs...)
		}
	}
	return seen[to]
}

// recovered reports whether the outcome of cond means that there was a panic.
func recovered(cond ssa.Value, outcome bool) bool {
	if cmp, ok := cond.(*ssa.BinOp); ok && (cmp.Op == token.NEQ) == outcome {
		if call, ok := cmp.X.(*ssa.Call); ok {
			builtin, ok := call.Call.Value.(*ssa.Builtin)
			return ok && builtin.Name() == "recover"
		}
	}
	return false
}
