package model

import (
	"go/ast"
	"go/token"
	"go/types"
	"strconv"

	"golang.org/x/tools/go/ssa"
)

func (l *lowering) expr(v ssa.Value) Instr {
	load := func(base ssa.Value, name string) Instr {
		addr := l.add(Instr{Op: Field, Name: name, Operands: l.values(base)})
		return Instr{Op: Load, Operands: []int32{addr}, Type: l.first(v)}
	}
	switch v := v.(type) {
	case *ssa.Alloc:
		if elem := v.Type().Underlying().(*types.Pointer).Elem(); !v.Heap && l.types.of(elem).Is(Bool|Error) {
			return Instr{Op: Alloc, Name: v.Comment, Index: 1}
		}
		return Instr{Op: Alloc, Name: v.Comment}
	case *ssa.MakeSlice, *ssa.MakeMap:
		return Instr{Op: Alloc}
	case *ssa.MakeChan:
		return Instr{Op: MakeChan, Operands: l.values(v.Size), pos: l.start(v.Pos())}
	case *ssa.MakeClosure:
		return Instr{Op: Closure, Name: l.refer(v.Fn.(*ssa.Function)), Operands: l.values(v.Bindings...)}
	case *ssa.Call:
		return l.call(Call, v.Common())
	case *ssa.Phi:
		return Instr{Op: Phi, Name: v.Comment, Operands: l.values(v.Edges...)}
	case *ssa.FieldAddr:
		return Instr{Op: Field, Name: fieldName(v.X.Type(), v.Field), Operands: l.values(v.X)}
	case *ssa.IndexAddr:
		return Instr{Op: Field, Name: element, Operands: l.values(v.X)}
	case *ssa.Field:
		return load(v.X, fieldName(v.X.Type(), v.Field))
	case *ssa.Index:
		return load(v.X, element)
	case *ssa.Lookup:
		return load(v.X, element)
	case *ssa.Extract:
		return l.extract(v)
	case *ssa.UnOp:
		op := map[token.Token]Op{token.MUL: Load, token.ARROW: Recv, token.NOT: Not}[v.Op]
		return Instr{Op: op, Operands: l.values(v.X), Type: l.first(v)}
	}
	in := Instr{Type: l.first(v)}
	for _, operand := range v.(ssa.Instruction).Operands(nil) {
		if *operand != nil {
			in.Operands = append(in.Operands, l.value(*operand))
		}
	}
	switch v.(type) {
	case *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.Convert, *ssa.TypeAssert, *ssa.Slice, *ssa.Range:
		in.Op, in.Operands = Copy, in.Operands[:1]
	}
	return in
}

// first returns the type of v, less the "ok" that may come with it.
func (l *lowering) first(v ssa.Value) Type {
	if tuple, ok := v.Type().(*types.Tuple); ok {
		return l.types.of(tuple.At(0).Type())
	}
	return l.types.of(v.Type())
}

func (l *lowering) extract(v *ssa.Extract) Instr {
	tuple := l.values(v.Tuple)
	switch src := v.Tuple.(type) {
	case *ssa.Call:
		return Instr{Op: Extract, Index: v.Index, Operands: tuple}
	case *ssa.Next:
		if v.Index == 0 {
			return Instr{Op: OK, Operands: tuple}
		}
		return Instr{Op: Load, Operands: []int32{l.add(Instr{Op: Field, Name: element, Operands: l.values(src.Iter)})}}
	case *ssa.Select:
		if v.Index == 0 {
			return Instr{}
		}
		next := 2 // received values follow the index and the "ok"
		for _, c := range l.fn.Instrs[tuple[0]].Operands {
			if l.fn.Instrs[c].Op == Recv {
				if next == v.Index {
					return Instr{Op: Copy, Operands: []int32{c}}
				}
				next++
			}
		}
	}
	if v.Index == 0 {
		return Instr{Op: Copy, Operands: tuple}
	}
	return Instr{Op: OK, Operands: tuple}
}

func (l *lowering) call(op Op, c *ssa.CallCommon) Instr {
	in := Instr{Op: op, Operands: l.values(c.Args...), pos: l.start(c.Pos())}
	if results := c.Signature().Results(); results.Len() == 1 {
		in.Type = l.types.of(results.At(0).Type())
	} else {
		in.Type = l.types.of(results)
	}
	if c.IsInvoke() {
		in.Name, in.Method = funcKey(c.Method), true
		in.Operands = append(l.values(c.Value), in.Operands...)
		return in
	}
	switch callee := c.Value.(type) {
	case *ssa.Builtin:
		in.Name = "builtin." + callee.Name()
	case *ssa.Function:
		in.Name, in.Method = l.refer(callee), callee.Signature.Recv() != nil
	default:
		in.Callee = l.value(callee)
		if call := l.calls[c.Pos()]; call != nil {
			switch fun := ast.Unparen(call.Fun).(type) {
			case *ast.Ident:
				in.Name = fun.Name
			case *ast.SelectorExpr:
				in.Name = fun.Sel.Name
			}
		}
	}
	return in
}

// start returns where the call with the given left parenthesis begins.
func (l *lowering) start(lparen token.Pos) token.Pos {
	if call := l.calls[lparen]; call != nil {
		return call.Pos()
	}
	return lparen
}

func fieldName(t types.Type, i int) string {
	if p, ok := t.Underlying().(*types.Pointer); ok {
		t = p.Elem()
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		return typeName(t) + "." + s.Field(i).Name()
	}
	return strconv.Itoa(i)
}
