package effect

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// OfBody returns the effects that the code of fn shows it to have.
func (t *Table) OfBody(fn *ssa.Function) contract.Effect {
	e, ok := t.bodies[fn]
	if ok || fn == nil || fn.Blocks == nil {
		return e
	}
	t.bodies[fn] = 0 // a recursive call has no effects
	e = t.ofCalls(fn) | t.ofResult(fn)
	if i := contract.ContextParam(fn.Signature); i >= 0 {
		ctx := fn.Params[len(fn.Params)-fn.Signature.Params().Len()+i]
		e = e&^(contract.UsesRoot|contract.Joins) | t.ofContext(fn, ctx, e.Has(contract.Joins))
	}
	if !e.Has(contract.Fails) {
		e &^= contract.Streams | contract.Carries
	}
	t.bodies[fn] = e
	return e
}

// ofCalls returns the effects that fn has by waiting, or by not returning.
func (t *Table) ofCalls(fn *ssa.Function) (e contract.Effect) {
	returns, seen := false, map[*ssa.BasicBlock]bool{}
	var visit func(*ssa.BasicBlock)
	visit = func(b *ssa.BasicBlock) {
		seen[b] = true
		for _, instr := range b.Instrs {
			switch instr := instr.(type) {
			case *ssa.Return:
				returns = true
			case *ssa.Select:
				if instr.Blocking {
					e |= contract.Joins
				}
			case *ssa.UnOp:
				if instr.Op == token.ARROW {
					e |= contract.Joins
				}
			case *ssa.Call:
				c := t.OfCall(&instr.Call)
				if c.Effect.Has(contract.NeverReturns) {
					return
				}
				e |= c.Effect & (contract.Sleeps | contract.Joins | contract.Network)
				if c.Op == contract.Background && t.ofContext(fn, instr, false).Has(contract.Fails) {
					e |= contract.UsesRoot
				}
			}
		}
		for _, next := range b.Succs {
			if !seen[next] {
				visit(next)
			}
		}
	}
	visit(fn.Blocks[0])
	if !returns && fn.Recover == nil {
		e |= contract.NeverReturns
	}
	return e
}

// ofResult returns the effects that fn has through its first result.
func (t *Table) ofResult(fn *ssa.Function) (e contract.Effect) {
	if fn.Signature.Results().Len() == 0 {
		return 0
	}
	result := fn.Signature.Results().At(0).Type()
	for _, b := range fn.Blocks {
		for _, instr := range b.Instrs {
			switch instr := instr.(type) {
			case *ssa.MakeChan:
				if contract.IsChan(result) && isPromise(instr) {
					e |= contract.Promises
				}
			case *ssa.Call:
				made := t.OfCall(&instr.Call).Effect & (contract.Opens | contract.Streams | contract.Carries | contract.SelfCloses | contract.StartsTask)
				if instr.Call.Signature().Results().Len() > 0 && slices.ContainsFunc(slices.Collect(fn.Signature.Results().Variables())[1:], func(v *types.Var) bool {
					return types.Identical(v.Type(), instr.Call.Signature().Results().At(0).Type())
				}) {
					continue // it is returned beside the first result, and not as that
				}
				if !contract.IsResource(result) {
					made &^= contract.Opens
				}
				if made.Has(contract.Opens|contract.Streams|contract.StartsTask) && onlyReturned(instr, result) {
					e |= made
				}
			}
		}
	}
	return e
}

// onlyReturned reports whether the first result of call, or a response's body,
// is returned as a value of the given type, and is neither closed nor kept.
func onlyReturned(call *ssa.Call, as types.Type) (returned bool) {
	for _, use := range uses(call, func(instr ssa.Instruction) bool {
		switch instr := instr.(type) {
		case *ssa.Extract:
			return instr.Index == 0
		case *ssa.FieldAddr:
			return types.Identical(instr.Type(), types.NewPointer(as))
		}
		return false
	}) {
		switch use := use.(type) {
		case *ssa.Return:
			returned = true
		case *ssa.Store, *ssa.MapUpdate, *ssa.Send:
			return false
		case *ssa.Defer:
			if contract.IsRelease(Callee(&use.Call)) {
				return false
			}
		}
	}
	return returned
}

// isPromise reports whether ch is an unbuffered channel that is only returned,
// and sent on by a plain send in a goroutine.
func isPromise(ch *ssa.MakeChan) bool {
	size, ok := ch.Size.(*ssa.Const)
	sends := false
	for _, use := range uses(ch, nil) {
		switch use := use.(type) {
		case *ssa.Send:
			sends = use.Parent() != ch.Parent()
		case *ssa.Return, *ssa.MakeClosure:
		default:
			return false
		}
	}
	return ok && constant.Sign(size.Value) == 0 && sends
}

// uses returns the instructions that use v or a copy of it. It follows copies
// through local variables and into function literals, and also follows the
// result of each instruction for which through, if not nil, reports true.
func uses(v ssa.Value, through func(ssa.Instruction) bool) (found []ssa.Instruction) {
	seen := map[ssa.Value]bool{}
	var follow func(ssa.Value)
	follow = func(v ssa.Value) {
		if seen[v] || v.Referrers() == nil {
			return
		}
		seen[v] = true
		for _, instr := range *v.Referrers() {
			switch instr := instr.(type) {
			case *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.Slice:
				follow(instr.(ssa.Value))
				continue
			case *ssa.UnOp:
				if instr.Op == token.MUL {
					follow(instr)
					continue
				}
			case *ssa.MakeClosure:
				follow(instr.Fn.(*ssa.Function).FreeVars[slices.Index(instr.Bindings, v)])
			case *ssa.Store:
				place := instr.Addr
				if element, ok := place.(*ssa.IndexAddr); ok { // of variadic arguments
					place = element.X
				}
				if _, local := place.(*ssa.Alloc); local && instr.Val == v {
					follow(place)
					continue
				}
				if _, variable := v.(*ssa.FieldAddr); instr.Val != v && !variable {
					continue
				}
			case *ssa.IndexAddr:
				continue
			}
			found = append(found, instr)
			if result, ok := instr.(ssa.Value); ok && through != nil && through(instr) {
				follow(result)
			}
		}
	}
	follow(v)
	return found
}

// ofContext returns the effects of fn on ctx, which is a context or a request.
// joins says that fn waits for other goroutines, so that their uses count too.
func (t *Table) ofContext(fn *ssa.Function, ctx ssa.Value, joins bool) (e contract.Effect) {
	ignores, detaches, selects, returnsErr, proven := true, false, false, false, false
	for _, use := range uses(ctx, func(instr ssa.Instruction) bool {
		switch instr := instr.(type) {
		case *ssa.Extract:
			return contract.IsContext(instr.Type()) || contract.IsRequest(instr.Type())
		case *ssa.Call:
			made := t.OfCall(&instr.Call).Effect
			return made.Has(contract.Derives) || made.Has(contract.Carries) && !made.Has(contract.Fails)
		}
		return false
	}) {
		switch use := use.(type) {
		case ssa.CallInstruction:
			c := t.OfCall(use.Common())
			detaches = detaches || c.Op == contract.WithoutCancel
			ignores = ignores && c.Effect.Has(contract.Ignores|contract.Derives)
			call, ok := use.(*ssa.Call)
			if !ok || !isWaitedFor(call.Parent(), fn) {
				if _, deferred := use.(*ssa.Defer); !deferred && joins && contract.ReturnsError(fn.Signature) {
					e |= c.Effect & contract.Watches
				}
				continue
			}
			e |= c.Effect & contract.Watches
			selects = selects || c.Op == contract.Done
			returnsErr = returnsErr || c.Op == contract.Err && failsWith(call, fn)
			if c.Effect.Has(contract.Fails) && failsWith(call, fn) && (c.Op != contract.Err || isGuard(call, fn)) ||
				c.Op == contract.Done && failsOnDone(call, fn) || selects && returnsErr {
				e |= contract.Fails | c.Effect&contract.ShutsDown
				proven = proven || !c.Effect.Has(contract.Assumed|contract.Relays)
			}
		case *ssa.Return:
			if ignores = false; use.Parent() == fn && slices.ContainsFunc(use.Results, func(v ssa.Value) bool { return contract.IsContext(v.Type()) }) {
				e |= contract.Derives
			}
		case *ssa.Extract, *ssa.MakeClosure, *ssa.BinOp:
		default:
			ignores = false
		}
	}
	switch {
	case ignores:
		return contract.Ignores
	case detaches: // which of the two contexts a call gets may depend on the path
		return 0
	case closesItsReceiver(fn), selects && worksInBackground(fn, ctx):
		return e &^ contract.Fails
	case e.Has(contract.Fails) && !proven:
		return e | contract.Relays
	}
	return e
}

// isWaitedFor reports whether inner is fn, or a literal in it that is given
// straight to a call whose error fn returns.
func isWaitedFor(inner, fn *ssa.Function) bool {
	if inner == fn {
		return true
	}
	return inner.Parent() != nil && isWaitedFor(inner.Parent(), fn) && slices.ContainsFunc(*inner.Referrers(), func(instr ssa.Instruction) bool {
		closure, ok := instr.(*ssa.MakeClosure)
		return ok && slices.ContainsFunc(uses(closure, nil), func(use ssa.Instruction) bool {
			call, ok := use.(*ssa.Call)
			return ok && failsWith(call, fn)
		})
	})
}

// failsWith reports whether an error from call makes fn return an error.
func failsWith(call *ssa.Call, fn *ssa.Function) bool {
	if !contract.ReturnsError(fn.Signature) {
		return false
	}
	isError := func(instr ssa.Instruction) bool {
		v, ok := instr.(ssa.Value)
		return ok && contract.IsError(v.Type())
	}
	return slices.ContainsFunc(uses(call, isError), func(use ssa.Instruction) bool {
		if test, ok := use.(*ssa.BinOp); ok && test.Op == token.NEQ && contract.IsError(test.X.Type()) {
			return leadsToError(test)
		}
		_, ok := use.(*ssa.Return)
		return ok && contract.ReturnsError(use.Parent().Signature)
	})
}

// isGuard reports whether fn gives up if the call of Err gives an error. A
// function that is given an error, or that returns Err's without a test, only
// explains some other failure.
func isGuard(call *ssa.Call, fn *ssa.Function) bool {
	return !slices.ContainsFunc(fn.Params, func(p *ssa.Parameter) bool { return contract.IsError(p.Type()) }) &&
		slices.ContainsFunc(uses(call, nil), func(use ssa.Instruction) bool {
			test, ok := use.(*ssa.BinOp)
			return ok && test.Op == token.NEQ && leadsToError(test)
		})
}

// failsOnDone reports whether fn returns an error from a case of a select that
// receives from done.
func failsOnDone(done *ssa.Call, fn *ssa.Function) bool {
	return contract.ReturnsError(fn.Signature) && slices.ContainsFunc(uses(done, nil), func(use ssa.Instruction) bool {
		sel, ok := use.(*ssa.Select)
		if !ok {
			return false
		}
		chosen := slices.IndexFunc(sel.States, func(s *ssa.SelectState) bool { return s.Chan == done })
		return slices.ContainsFunc(uses(sel, func(instr ssa.Instruction) bool {
			index, ok := instr.(*ssa.Extract)
			return ok && index.Index == 0
		}), func(use ssa.Instruction) bool {
			test, ok := use.(*ssa.BinOp)
			return ok && test.Y.(*ssa.Const).Int64() == int64(chosen) && leadsToError(test)
		})
	})
}

// leadsToError reports whether the function returns an error at once if test is true.
func leadsToError(test *ssa.BinOp) bool {
	branch, ok := test.Block().Instrs[len(test.Block().Instrs)-1].(*ssa.If)
	if !ok || branch.Cond != test {
		return false
	}
	then := test.Block().Succs[0].Instrs
	ret, ok := then[len(then)-1].(*ssa.Return)
	if !ok || !contract.ReturnsError(test.Parent().Signature) {
		return false
	}
	result := ret.Results[len(ret.Results)-1]
	if load, ok := result.(*ssa.UnOp); ok { // a function with a defer keeps its results in variables
		for _, instr := range then {
			if store, ok := instr.(*ssa.Store); ok && store.Addr == load.X {
				result = store.Val
			}
		}
	}
	_, isNil := result.(*ssa.Const)
	return !isNil
}

// closesItsReceiver reports whether fn closes a part of its receiver. Such a method
// is taken to use its context only for a goodbye message.
func closesItsReceiver(fn *ssa.Function) bool {
	if fn.Signature.Recv() == nil || fn.Signature.Results().Len() > 1 {
		return false
	}
	return slices.ContainsFunc(uses(fn.Params[0], func(instr ssa.Instruction) bool {
		_, ok := instr.(*ssa.FieldAddr)
		return ok
	}), func(use ssa.Instruction) bool {
		call, ok := use.(ssa.CallInstruction)
		return ok && contract.IsRelease(Callee(call.Common())) && call.Common().Signature().Params().Len() == 0
	})
}

// worksInBackground reports whether fn returns only an error, and starts a
// goroutine that does not use ctx. The context then limits only the wait for it.
func worksInBackground(fn *ssa.Function, ctx ssa.Value) bool {
	users := uses(ctx, nil)
	return fn.Signature.Results().Len() == 1 && slices.ContainsFunc(fn.Blocks, func(b *ssa.BasicBlock) bool {
		return slices.ContainsFunc(b.Instrs, func(instr ssa.Instruction) bool {
			start, ok := instr.(*ssa.Go)
			return ok && !slices.ContainsFunc(users, func(use ssa.Instruction) bool { return use == instr || use.Parent() == start.Call.StaticCallee() })
		})
	})
}
