package sim

import (
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
)

// The bounds on the calls whose code is followed, in calls and branches.
const (
	maxDepth    = 8
	smallSize   = 6   // any function
	smallWeight = 50  // a concurrent function, with its concurrent callees
	largeSize   = 120 // a function that is given something that the run made
)

var errorType = types.Universe.Lookup("error").Type()

// A function is the code behind a function value. One of its first three fields is set.
type function struct {
	literal  *ssa.Function
	declared *types.Func                      // its receiver, if it is bound, is the item of the value
	native   func(at site, then func(*Value)) // a function that a library returns
	pos      token.Pos                        // of a method value
}

// Literal returns the function literal that v is, or nil.
func (v *Value) Literal() *ssa.Function {
	if v.fn == nil {
		return nil
	}
	return v.fn.literal
}

func (m *machine) closure(fn *ssa.Function, bindings []*Value, pos token.Pos) *Value {
	v := m.fresh(fn.Signature)
	v.items, v.fn = bindings, &function{literal: fn}
	if obj, ok := fn.Object().(*types.Func); ok {
		v.fn = &function{declared: obj, pos: pos}
	}
	return v
}

// start makes the first goroutine, which calls fn with unknown arguments.
func (m *machine) start(fn *ssa.Function) {
	g := &Goroutine{}
	m.Goroutines = []*Goroutine{g}
	var params, captured []*Value
	for _, p := range fn.Params {
		params = append(params, m.unknown(p.Type()))
	}
	for _, v := range fn.FreeVars {
		captured = append(captured, m.unknown(v.Type()))
	}
	m.Root = m.push(g, fn, params, captured, func(result *Value) {
		m.Return = m.Root.Return
		m.escape(result)
	})
	m.Root.root = fn
}

func (m *machine) push(g *Goroutine, fn *ssa.Function, params, captured []*Value, then func(*Value)) *Frame {
	s := m.shapeOf(fn)
	g.top = &Frame{
		Fn: fn, Params: params, shape: s, below: g.top, block: fn.Blocks[0], then: then,
		regs: make([]*Value, len(s.registers)), loops: make([]loopState, len(fn.Blocks)),
	}
	for i, p := range fn.Params {
		g.top.set(p, params[i])
	}
	for i, v := range fn.FreeVars {
		g.top.set(v, captured[i])
	}
	return g.top
}

// prepare evaluates the operands of call, and returns a function that makes the call.
func (m *machine) prepare(f *Frame, call *ssa.CallCommon) func(at site, then func(*Value)) {
	args := m.getAll(f, call.Args)
	if builtin, ok := call.Value.(*ssa.Builtin); ok {
		return func(at site, then func(*Value)) { then(m.builtin(at, builtin.Name(), args, call.Signature())) }
	}
	target := m.get(f, call.Value)
	if call.IsInvoke() {
		return func(at site, then func(*Value)) {
			m.callDeclared(at, call.Method, append([]*Value{target}, args...), call.Signature(), then)
		}
	}
	if own, ok := underlying(target.Type).(*types.Signature); ok && own.Results().Len() < call.Signature().Results().Len() {
		return func(at site, then func(*Value)) { // future.Void has added a result
			m.call(at, target, args, own, func(err *Value) { then(m.tuple(m.zero(nil), err)) })
		}
	}
	return func(at site, then func(*Value)) { m.call(at, target, args, call.Signature(), then) }
}

// call calls the function value target, and gives its result to then.
func (m *machine) call(at site, target *Value, args []*Value, sig *types.Signature, then func(*Value)) {
	switch fn := target.fn; {
	case target.IsZero():
		m.over = true
	case fn == nil:
		e := m.emit(at, Call, args...)
		e.Effect = contract.Convention(sig)
		e.Target = target
		m.callOutside(at, e, sig, then)
	case fn.native != nil:
		fn.native(at, then)
	case fn.declared != nil:
		if fn.pos.IsValid() {
			at.pos = fn.pos
		}
		m.callDeclared(at, fn.declared, slices.Concat(target.items, args), sig, then)
	case fn.literal.Blocks != nil && m.mayEnter(at, fn.literal):
		m.enter(at, m.emit(at, Enter, args...), fn.literal, target.items, then)
	default:
		m.escape(target)
		m.callOutside(at, m.emit(at, Call, args...), sig, then)
	}
}

// callBack calls the function value target with unknown arguments, as a part of the call e.
func (m *machine) callBack(at site, e *Event, target *Value, then func(*Value)) {
	sig, ok := underlying(target.Type).(*types.Signature)
	if !ok {
		then(m.unknown(nil))
		return
	}
	var args []*Value
	for p := range sig.Params().Variables() {
		arg := m.unknown(p.Type(), e.Args...)
		if arg.Made = e; e.Target != nil {
			arg.From = []*Value{e.Target}
		}
		if contract.IsContext(p.Type()) {
			derive(e, arg, e.Ctx, unknown)
		}
		args = append(args, arg)
	}
	at.parent, at.deferred = e, nil
	m.call(at, target, args, sig, then)
}

func (m *machine) callDeclared(at site, fn *types.Func, args []*Value, sig *types.Signature, then func(*Value)) {
	c := m.Effects.Of(fn)
	if recv := fn.Signature().Recv(); recv != nil && types.IsInterface(recv.Type()) && c.Op == contract.None {
		m.over = m.over || args[0].IsZero()
		for range maxDepth { // an embedded field may be an interface too
			if method, receiver := m.resolve(args[0], fn); method != nil {
				fn, args = method, append([]*Value{receiver}, args[1:]...)
			}
			if !types.IsInterface(fn.Signature().Recv().Type()) || args[0].dynamic == nil {
				break
			}
		}
		c = m.Effects.Of(fn).On(args[0].Type)
	}
	e := m.emit(at, Call, args...)
	e.Callee, e.Name, e.Contract = fn.Origin(), m.nameOf(fn), c
	if body := at.frame.Fn.Prog.FuncValue(fn.Origin()); body != nil && body.Blocks != nil && len(body.Params) == len(args) && m.follows(at, e, body) {
		e.Kind = Enter
		m.enter(at, e, body, nil, then)
		return
	}
	m.callOutside(at, e, sig, then)
}

// resolve returns the method that a call of an interface method on v runs, and its receiver.
func (m *machine) resolve(v *Value, abstract *types.Func) (*types.Func, *Value) {
	if v.dynamic == nil {
		return nil, nil
	}
	obj, path, _ := types.LookupFieldOrMethod(v.dynamic, true, abstract.Pkg(), abstract.Name())
	method, ok := obj.(*types.Func)
	if !ok {
		return nil, nil
	}
	t := v.dynamic
	for _, index := range path[:len(path)-1] { // through embedded fields
		field := alias.Field(t, index)
		if !isPointer(t) {
			v, t = m.field(v, field, field.Type()), field.Type()
		} else if v, t = m.variable(v, field, types.NewPointer(field.Type())), types.NewPointer(field.Type()); isPointer(field.Type()) || types.IsInterface(field.Type()) {
			v, t = m.load(v, field.Type()), field.Type()
		}
	}
	if isPointer(t) && !isPointer(method.Signature().Recv().Type()) {
		v = m.load(v, elem(t))
	}
	return method, v
}

func isPointer(t types.Type) bool {
	_, ok := underlying(t).(*types.Pointer)
	return ok
}

// follows reports whether the run goes into body, for the call e. If not, the
// call has only its effects.
func (m *machine) follows(at site, e *Event, body *ssa.Function) bool {
	if e.Effect.Has(contract.Listed) || !m.mayEnter(at, body) {
		return false
	}
	s := m.shapeOf(body)
	if s.size <= smallSize || s.concurrent && s.weight <= smallWeight {
		return true
	}
	return s.size <= largeSize && slices.ContainsFunc(e.Args, func(v *Value) bool {
		if v.Outside {
			return v.Cause != nil && s.size <= smallWeight || v.Made != nil && v.Made.Effect.Has(contract.Opens|contract.Streams) && !v.escaped
		}
		return !v.escaped && (v.ch != nil || v.fn != nil || s.concurrent && len(v.parts)+len(v.fields) > 0)
	})
}

func (m *machine) mayEnter(at site, fn *ssa.Function) bool {
	return at.frame.depth < maxDepth && at.frame.Fn != fn && !Any(at.parent.Stack(), func(e *Event) bool { return e.Frame.Fn == fn })
}

func (m *machine) enter(at site, e *Event, fn *ssa.Function, captured []*Value, then func(*Value)) {
	f := m.push(at.g, fn, e.Args, captured, then)
	f.Entry, f.root, f.place, f.depth, e.Body = e, m.Root.Fn, m.placeOf(at), at.frame.depth+1, f
}

// callOutside carries out a call whose code is not followed.
func (m *machine) callOutside(at site, e *Event, sig *types.Signature, then func(*Value)) {
	e.Ctx = m.contextArgument(e, sig)
	if e.Ctx != nil && (e.Effect.Has(contract.Fails) || e.Op == contract.Advance) {
		m.observe(at, e)
	} else if e.Effect.Has(contract.Watches) {
		e.Ended = e.Ctx.End() != nil
	}
	m.makeResults(e, sig)
	finish := func() { then(m.tuple(e.Results...)) }
	switch i := slices.IndexFunc(e.Args, func(v *Value) bool { return v.Literal() != nil && isRangeBody(v.Literal()) }); {
	case e.Effect.Has(contract.NeverReturns), mayPanic(e):
		m.cut(at.g)
	case i >= 0:
		m.iterate(at, e, e.Args[i], 0, finish)
	case e.Op != contract.None:
		m.operate(at, e, finish)
	default:
		m.passArguments(e)
		if e.Effect.Has(contract.Opens | contract.Streams) {
			m.note(at)
		}
		if e.Effect.Has(contract.Promises) {
			m.promise(at, e)
		}
		if e.Effect.Has(contract.Joins) { // it may wait for the goroutines of the run
			m.await(at, &wait{call: e, try: func(last bool) bool {
				ready := last || !m.othersCanRun(at.g)
				if ready {
					finish()
				}
				return ready
			}})
			return
		}
		finish()
	}
}

// mayPanic reports whether e gives the cancellation error, and nothing else, to
// an unknown function that returns nothing. Such a function may be one that panics.
func mayPanic(e *Event) bool {
	return e.Target != nil && len(e.Results) == 0 && len(e.Args) == 1 && e.Args[0].Wraps() && e.Ctx == nil && !e.G.Managed
}

// contextArgument returns the context that the call e is given, or nil.
func (m *machine) contextArgument(e *Event, sig *types.Signature) *Context {
	if i := contract.ContextParam(sig); i >= 0 {
		if arg := e.Args[len(e.Args)-sig.Params().Len()+i]; !contract.IsExchange(arg.Type) {
			return m.contextOf(arg)
		}
		return nil
	}
	recv := e.Receiver()
	if recv != nil && (e.Op == contract.Done || e.Op == contract.Err || contract.IsRequest(recv.Type) || contract.IsExchange(recv.Type) && e.Effect.Has(contract.Carries)) {
		return m.contextOf(recv)
	}
	if len(e.Args) > 0 && !contract.IsContext(e.Args[0].Type) {
		return e.Args[0].ctx
	}
	return nil
}

// makeResults sets the results of the call e, which is not followed.
func (m *machine) makeResults(e *Event, sig *types.Signature) {
	var cause *Value // an argument that comes from the cancel
	tainted := e.Ctx.End() != nil && !e.Effect.Has(contract.Ignores|contract.Fails|contract.Derives|contract.Carries|contract.Borrows)
	for _, arg := range e.Args {
		for _, v := range append([]*Value{arg, arg.Root()}, arg.items...) {
			if tainted = tainted || v.tainted; v.Cause != nil && cause == nil {
				cause = v
			}
		}
	}
	failed := e.Ended && e.Effect.Has(contract.Fails)
	for result := range sig.Results().Variables() {
		t := result.Type()
		v := m.unknown(t, e.Args...)
		v.Made, v.tainted = e, tainted || cause != nil
		switch {
		case failed && contract.IsError(t):
			v = m.cancelError(e)
		case failed && contract.ReturnsError(sig):
			v = m.zero(t)
		case failed:
			v.Cause, v.wraps, v.lo = e, true, 1
		case cause != nil && contract.IsError(t):
			v.Cause, v.lo, v.wraps = cause.Cause, 1, cause.wraps && cause.Made == cause.Cause && !contract.IsError(cause.Type)
		case contract.IsContext(t) && e.Ctx != nil && e.Effect.Has(contract.Derives|contract.Assumed):
			derive(e, v, e.Ctx, never)
		case e.Effect.Has(contract.Carries) && len(e.Results) == 0:
			v.ctx = e.Ctx
		}
		if e.Effect.Has(contract.Listed) && sig.Results().Len() == 1 && isPointer(t) {
			v.lo = 1
		}
		if e.Effect.Has(contract.Borrows) && !e.Effect.Has(contract.Opens|contract.Streams) && !isPlain(v) {
			v.items = e.Args
		}
		e.Results = append(e.Results, v)
	}
}

// passArguments applies to the arguments of the call e what it may do with them.
func (m *machine) passArguments(e *Event) {
	for _, arg := range e.Args {
		switch {
		case e.Effect.Has(contract.Pure) && arg.fn == nil:
		case e.Effect.Has(contract.Borrows) && arg.ch == nil && (arg.fn == nil || e.Op == contract.Manage):
			m.invalidate(arg, e.Args)
		case arg.Outside && arg == e.Receiver(): // calling a method does not give the value away
		default:
			m.escape(arg)
		}
	}
}

// iterate has the iterator that e calls yield some values to the body of a range statement.
func (m *machine) iterate(at site, e *Event, body *Value, round int, finish func()) {
	if round == likelyRounds || m.choose(at, []int{0, 1}) == 1 {
		finish()
		return
	}
	m.callBack(at, e, body, func(more *Value) {
		if more.IsZero() {
			finish()
		} else {
			m.iterate(at, e, body, round+1, finish)
		}
	})
}

// promise starts the goroutine that sends on the channel that e returns.
func (m *machine) promise(at site, e *Event) {
	ch := e.Results[0]
	ch.Outside, ch.lo, ch.ch = false, 1, &channel{size: m.number(nil, 0)}
	m.spawn(at, e, func(at site) {
		m.communicate(&exchange{at, []Case{{ch, m.unknown(elem(ch.Type)), at.pos}}, true, false, func(int, *Value, bool) {}})
	})
}

func (m *machine) builtin(at site, name string, args []*Value, sig *types.Signature) *Value {
	var t types.Type
	if sig.Results().Len() > 0 {
		t = sig.Results().At(0).Type()
	}
	v := m.unknown(t, args...)
	switch name {
	case "len":
		if args[0].Type == nil || !contract.IsChan(args[0].Type) {
			return m.lengthOf(args[0])
		}
		if ch := args[0].ch; ch != nil && !args[0].Shared() {
			return m.number(t, int64(len(ch.buffer)))
		}
	case "cap":
		if ch := args[0].ch; ch != nil && ch.size != nil {
			return ch.size
		}
	case "recover":
		return m.zero(t)
	case "close":
		m.close(at, args[0])
		return v
	case "append":
		v = m.append(args[0], args[1], t)
		m.note(at)
	case "copy":
		m.anyElement(args[1], nil)
	case "delete", "clear":
		args[0].parts, args[0].length, args[0].exact = nil, nil, false
	}
	e := m.emit(at, Call, args...)
	e.Name, e.Effect, e.Results, v.Made = name, contract.Pure, []*Value{v}, e
	return v
}
