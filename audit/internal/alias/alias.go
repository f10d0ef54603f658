// Package alias finds every use in a package of a channel, a context or one of
// Belay's values, through variables, fields, containers and calls.
//
// It ignores the order of statements, and does not tell the values of one field
// apart. So a [Class] may hold too much, but it holds all there is unless it is
// open. That is what a rule needs to say that nobody else receives or closes.
package alias

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
	"github.com/belay/belay/audit/internal/effect"
)

// A Class is a set of values that may be the same, and what is done with them.
type Class struct {
	Sources  []ssa.Value // the makes and the calls that they come from
	Sends    []Op
	Receives []Op
	Closes   []Op
	Calls    []ssa.CallInstruction // the calls to other packages that are given one, and the calls of one
	Foreign  bool                  // one may come from code that is out of sight
	Leaked   bool                  // one may be stored or returned where such code can reach it

	merged *Class
	elem   *Class // what they point to, hold or carry
}

// An Op is an operation on a channel.
type Op struct {
	Instr ssa.Instruction
	Pos   token.Pos
}

// Open reports whether there may be uses that c does not list.
func (c *Class) Open() bool { return c.Foreign || c.Leaked }

// An Index holds the classes of one package.
type Index struct {
	// Stores lists the assignments to each field, other than those that fill in a new struct.
	Stores map[*types.Var][]*ssa.Store
	// Callers lists the places from which each function is called by name.
	Callers map[*ssa.Function][]ssa.CallInstruction

	pkg      *types.Package
	classes  map[any]*Class // by ssa.Value, field or part
	tracked  map[types.Type]bool
	unmerged [][2]ssa.Value         // parameters and their arguments, where the two are kept apart
	indirect map[*ssa.Function]bool // the functions that are used as values
	invoked  map[string]bool        // the names of the methods called through interfaces
}

// A part is a component of a tuple, or a result of a function.
type part struct {
	of    ssa.Value
	index int
}

// New returns the index of fns, which must be all the functions of pkg.
func New(pkg *types.Package, fns []*ssa.Function) *Index {
	x := &Index{
		Stores: map[*types.Var][]*ssa.Store{}, Callers: map[*ssa.Function][]ssa.CallInstruction{}, pkg: pkg,
		classes: map[any]*Class{}, tracked: map[types.Type]bool{}, indirect: map[*ssa.Function]bool{}, invoked: map[string]bool{},
	}
	for _, fn := range fns {
		for _, b := range fn.Blocks {
			for _, instr := range b.Instrs {
				x.addFunctionValues(instr)
				x.add(instr)
			}
		}
	}
	for _, pair := range x.unmerged {
		param, arg := x.Of(pair[0]), x.Of(pair[1])
		arg.Sends, arg.Receives = append(arg.Sends, param.Sends...), append(arg.Receives, param.Receives...)
		param.Foreign = true
	}
	for _, fn := range fns {
		if !x.Private(fn) {
			for _, p := range fn.Params {
				x.Of(p).Foreign = true
			}
			for i := range fn.Signature.Results().Len() {
				x.class(part{fn, i}).Leaked = true
			}
		}
	}
	for _, c := range x.classes {
		if c = c.find(); c.Open() {
			for ; c.elem != nil && (!c.elem.find().Foreign || !c.elem.find().Leaked); c = c.elem.find() {
				c.elem.find().Foreign, c.elem.find().Leaked = true, true
			}
		}
	}
	return x
}

// Private reports whether Callers lists all the calls of fn, and there are some.
func (x *Index) Private(fn *ssa.Function) bool {
	if len(x.Callers[fn]) == 0 || x.indirect[fn] || fn.Signature.Recv() != nil && x.invoked[fn.Name()] {
		return false
	}
	return fn.Parent() != nil || !token.IsExported(fn.Name()) || x.pkg.Name() == "main"
}

// Of returns the class of v. That of a value which is not tracked is open.
func (x *Index) Of(v ssa.Value) *Class {
	if _, isNil := v.(*ssa.Const); isNil {
		return &Class{}
	}
	if v == nil || !x.tracks(v.Type()) {
		return &Class{Foreign: true, Leaked: true}
	}
	c := x.class(v)
	if g, ok := v.(*ssa.Global); ok && (g.Pkg.Pkg != x.pkg || token.IsExported(g.Name())) {
		c.Foreign, c.Leaked = true, true
	}
	return c
}

// OfField returns the class of the values of a field.
func (x *Index) OfField(field *types.Var) *Class {
	c := x.class(field.Origin())
	if field.Pkg() != x.pkg || field.Exported() && x.pkg.Name() != "main" || !x.tracks(field.Origin().Type()) {
		c.Foreign, c.Leaked = true, true
	}
	return c
}

// Fields returns the fields of the struct that t is or points to.
func Fields(t types.Type) []*types.Var {
	if s := structOf(t); s != nil {
		return slices.Collect(s.Fields())
	}
	return nil
}

// Field returns the field with the given index of the struct that t is or points to.
func Field(t types.Type, index int) *types.Var {
	return structOf(t).Field(index).Origin()
}

func structOf(t types.Type) *types.Struct {
	switch t := t.Underlying().(type) {
	case *types.Struct:
		return t
	case *types.Pointer:
		return structOf(t.Elem())
	case *types.Interface: // the constraint of a type parameter
		for embedded := range t.EmbeddedTypes() {
			if union, ok := embedded.(*types.Union); ok {
				embedded = union.Term(0).Type()
			}
			if s := structOf(embedded); s != nil {
				return s
			}
		}
	}
	return nil
}

// ReadsField reports whether v is the value of the field.
func ReadsField(v ssa.Value, field *types.Var) bool {
	if load, ok := v.(*ssa.UnOp); ok {
		addr, ok := load.X.(*ssa.FieldAddr)
		return ok && Field(addr.X.Type(), addr.Field) == field.Origin()
	}
	read, ok := v.(*ssa.Field)
	return ok && Field(read.X.Type(), read.Field) == field.Origin()
}

func (x *Index) tracks(t types.Type) bool {
	tracked, ok := x.tracked[t]
	if ok {
		return tracked
	}
	x.tracked[t] = false // t may be recursive
	name := contract.TypeName(t)
	tracked = contract.IsChan(t) || strings.HasPrefix(name, "context.") || strings.HasSuffix(name, "/errgroup.Group") ||
		strings.HasPrefix(name, "belay/") && (contract.IsResource(t) || name == "belay/future.Task" || name == "belay/future.Future")
	if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok && !tracked {
		m, isMap := container.(*types.Map)
		tracked = x.tracks(container.Elem()) || isMap && x.tracks(m.Key())
	}
	x.tracked[t] = tracked
	return tracked
}

func (x *Index) class(key any) *Class {
	c := x.classes[key]
	if c == nil {
		c = &Class{}
		x.classes[key] = c
	}
	return c.find()
}

func (c *Class) find() *Class {
	for c.merged != nil {
		c = c.merged
	}
	return c
}

func (c *Class) element() *Class {
	if c.elem == nil {
		c.elem = &Class{}
	}
	return c.elem.find()
}

func merge(a, b *Class) {
	if a, b = a.find(), b.find(); a == b {
		return
	}
	b.merged = a
	a.Sources, a.Calls = append(a.Sources, b.Sources...), append(a.Calls, b.Calls...)
	a.Sends, a.Receives, a.Closes = append(a.Sends, b.Sends...), append(a.Receives, b.Receives...), append(a.Closes, b.Closes...)
	a.Foreign, a.Leaked = a.Foreign || b.Foreign, a.Leaked || b.Leaked
	if a.elem == nil {
		a.elem = b.elem
	} else if b.elem != nil {
		merge(a.elem, b.elem)
	}
}

// body returns the function of this package that call calls, or nil.
func body(call *ssa.CallCommon) *ssa.Function {
	fn := call.StaticCallee()
	if fn != nil && fn.Origin() != nil {
		fn = fn.Origin()
	}
	if fn == nil || fn.Blocks == nil || fn.Syntax() == nil || len(fn.Params) != len(call.Args) {
		return nil
	}
	return fn
}

// onlyOperatedOn reports whether p is a channel that its function only sends on
// or receives from. Such a helper must not join the classes of all its callers.
func onlyOperatedOn(p *ssa.Parameter) bool {
	return contract.IsChan(p.Type()) && !slices.ContainsFunc(*p.Referrers(), func(use ssa.Instruction) bool {
		switch use := use.(type) {
		case *ssa.UnOp:
			return false
		case *ssa.Send:
			return use.X == p
		case *ssa.Select:
			return slices.ContainsFunc(use.States, func(s *ssa.SelectState) bool { return s.Send == p })
		}
		return true
	})
}

// addFunctionValues notes the functions that instr uses other than by calling them.
func (x *Index) addFunctionValues(instr ssa.Instruction) {
	call, _ := instr.(ssa.CallInstruction)
	closure, _ := instr.(*ssa.MakeClosure)
	for _, operand := range instr.Operands(nil) {
		v := *operand
		if literal, ok := v.(*ssa.MakeClosure); ok {
			v = literal.Fn
		}
		if fn, ok := v.(*ssa.Function); ok && (call == nil || operand != &call.Common().Value) && (closure == nil || operand != &closure.Fn) {
			if obj, ok := fn.Object().(*types.Func); ok {
				fn = fn.Prog.FuncValue(obj.Origin())
			}
			x.indirect[fn] = true
		}
	}
}

func (x *Index) addCall(instr ssa.CallInstruction) {
	call := instr.Common()
	result := func(i int) *Class {
		if call.Signature().Results().Len() == 1 {
			return x.Of(instr.Value())
		}
		return x.class(part{instr.Value(), i})
	}
	results := call.Signature().Results().Len()
	if instr.Value() == nil {
		results = 0
	}
	if fn := body(call); fn != nil {
		x.Callers[fn] = append(x.Callers[fn], instr)
		for i, arg := range call.Args {
			if p := fn.Params[i]; onlyOperatedOn(p) && contract.IsChan(arg.Type()) && !x.tracks(arg.Type().Underlying().(*types.Chan).Elem()) {
				x.unmerged = append(x.unmerged, [2]ssa.Value{fn.Params[i], arg})
			} else {
				x.copy(x.Of(fn.Params[i]), arg)
			}
		}
		for i := range results {
			merge(x.class(part{fn, i}), result(i))
		}
		return
	}
	if builtin, ok := call.Value.(*ssa.Builtin); ok {
		switch builtin.Name() {
		case "close":
			c := x.Of(call.Args[0])
			c.Closes = append(c.Closes, Op{instr, instr.Pos()})
		case "append":
			x.copy(result(0), call.Args[0])
			fallthrough
		case "copy":
			x.copy(x.Of(call.Args[0]), call.Args[1])
		}
		return
	}
	if call.IsInvoke() {
		x.invoked[call.Method.Name()] = true
	}
	listed := false
	if fn := effect.Callee(call); fn != nil {
		c, _ := contract.Lookup(fn)
		listed = c.Effect != 0 && c.Effect != contract.Listed && c.Op != contract.Self && c.Op != contract.Atomic
	}
	for _, arg := range append([]ssa.Value{call.Value}, call.Args...) {
		c := x.Of(arg)
		c.Calls = append(c.Calls, instr)
		c.Leaked = c.Leaked || arg != call.Value && (!listed || contract.IsChan(arg.Type()))
	}
	for i := range results {
		c := result(i)
		c.Sources, c.Foreign = append(c.Sources, instr.Value()), c.Foreign || !listed
	}
}

// copy notes that v may be copied to the values of a class.
func (x *Index) copy(to *Class, v ssa.Value) {
	if x.tracks(v.Type()) {
		merge(to, x.Of(v))
	} else if _, isNil := v.(*ssa.Const); !isNil {
		to.Foreign = true
	}
}

// element returns the class of what v points to, holds or carries.
func (x *Index) element(v ssa.Value) *Class {
	c := x.Of(v)
	if !x.tracks(v.Type()) {
		return c
	}
	return c.element()
}

func (x *Index) communicate(instr ssa.Instruction, pos token.Pos, ch, sent ssa.Value) {
	c := x.Of(ch)
	if sent == nil {
		c.Receives = append(c.Receives, Op{instr, pos})
		return
	}
	c.Sends = append(c.Sends, Op{instr, pos})
	x.copy(x.element(ch), sent)
}

func (x *Index) add(instr ssa.Instruction) {
	// yields notes that instr gives one of the values of c, perhaps with a boolean.
	yields := func(c *Class) {
		if _, ok := instr.(ssa.Value).Type().(*types.Tuple); ok {
			merge(c, x.class(part{instr.(ssa.Value), 0}))
		} else {
			merge(c, x.Of(instr.(ssa.Value)))
		}
	}
	switch in := instr.(type) {
	case ssa.CallInstruction:
		x.addCall(in)
	case *ssa.MakeChan:
		x.Of(in).Sources = append(x.Of(in).Sources, in)
	case *ssa.Phi, *ssa.ChangeType, *ssa.ChangeInterface, *ssa.MakeInterface, *ssa.Range:
		for _, v := range in.Operands(nil) {
			x.copy(x.Of(in.(ssa.Value)), *v)
		}
	case *ssa.Slice:
		x.copy(x.Of(in), in.X)
	case *ssa.TypeAssert:
		yields(&Class{Foreign: true})
	case *ssa.Extract:
		if x.tracks(in.Type()) {
			_, ranged := in.Tuple.(*ssa.Next)
			yields(x.class(part{in.Tuple, in.Index}))
			x.Of(in).Foreign = x.Of(in).Foreign || ranged
		}
	case *ssa.UnOp:
		if in.Op == token.ARROW {
			x.communicate(in, in.Pos(), in.X, nil)
		}
		if x.tracks(in.X.Type()) {
			yields(x.element(in.X))
		}
	case *ssa.Send:
		x.communicate(in, in.Pos(), in.Chan, in.X)
	case *ssa.Select:
		received := 2
		for _, s := range in.States {
			if x.communicate(in, s.Pos, s.Chan, s.Send); s.Send == nil {
				merge(x.element(s.Chan), x.class(part{in, received}))
				received++
			}
		}
	case *ssa.Store:
		x.copy(x.element(in.Addr), in.Val)
		if addr, ok := in.Addr.(*ssa.FieldAddr); ok {
			if _, fresh := addr.X.(*ssa.Alloc); !fresh {
				field := Field(addr.X.Type(), addr.Field)
				x.Stores[field] = append(x.Stores[field], in)
			}
		}
	case *ssa.FieldAddr:
		if field := Field(in.X.Type(), in.Field); field.Embedded() && field.Pkg() != x.pkg {
			x.copy(x.Of(in), in.X) // the Future of a Task stands for the Task
		} else if x.tracks(in.Type()) {
			merge(x.OfField(field), x.element(in))
		}
	case *ssa.Field:
		yields(x.OfField(Field(in.X.Type(), in.Field)))
	case *ssa.IndexAddr:
		x.copy(x.Of(in), in.X) // a slice, and a pointer to an array, count as pointers to an element
	case *ssa.Index:
		yields(&Class{Foreign: true})
	case *ssa.Lookup:
		yields(x.element(in.X))
	case *ssa.MapUpdate:
		for _, v := range []ssa.Value{in.Key, in.Value} {
			if x.tracks(v.Type()) {
				x.copy(x.element(in.Map), v)
			}
		}
	case *ssa.MakeClosure:
		for i, v := range in.Bindings {
			fn := in.Fn.(*ssa.Function)
			x.copy(x.Of(fn.FreeVars[i]), v)
			x.Of(v).Leaked = x.Of(v).Leaked || fn.Syntax() == nil // a method value
		}
	case *ssa.Return:
		for i, v := range in.Results {
			x.copy(x.class(part{in.Parent(), i}), v)
		}
	}
}
