// Package effect works out what a function does with its context, for the
// functions that have no row in the table of contracts. The answers travel to
// other packages as facts.
package effect

import (
	"go/types"
	"slices"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// A Fact holds the effects of a function or method.
type Fact struct{ Effect contract.Effect }

// AFact marks the type as an [analysis.Fact].
func (*Fact) AFact() {}

func (f *Fact) String() string { return f.Effect.String() }

// A Table gives the contract of any function that one package can call.
type Table struct {
	pkg      *types.Package
	prog     *ssa.Program
	imported map[*types.Func]contract.Effect
	methods  map[string][]*types.Func // the concrete methods in sight, by name
	known    map[*types.Func]contract.Contract
	bodies   map[*ssa.Function]contract.Effect
}

// NewTable returns the table for the package of pass. Call [Table.Use] next.
func NewTable(pass *analysis.Pass) *Table {
	t := &Table{pkg: pass.Pkg, imported: map[*types.Func]contract.Effect{}, methods: map[string][]*types.Func{}}
	t.Use(nil)
	add := func(fn *types.Func) {
		if fn.Signature().Recv() != nil && !isAbstract(fn) {
			t.methods[fn.Name()] = append(t.methods[fn.Name()], fn)
		}
	}
	for _, f := range pass.AllObjectFacts() {
		if fact, ok := f.Fact.(*Fact); ok {
			fn := f.Object.(*types.Func)
			t.imported[fn] = fact.Effect
			add(fn)
		}
	}
	for _, fn := range declared(pass.Pkg) {
		add(fn)
	}
	return t
}

// Use makes t read the package's function bodies from prog.
func (t *Table) Use(prog *ssa.Program) {
	t.prog, t.known, t.bodies = prog, map[*types.Func]contract.Contract{}, map[*ssa.Function]contract.Effect{}
}

// Export passes on the effects of the package's functions.
func (t *Table) Export(pass *analysis.Pass) {
	for _, fn := range declared(pass.Pkg) {
		if !fn.Exported() {
			continue
		}
		// A method with no known effects still limits those of its interfaces.
		e, sig := t.Of(fn).Effect&^contract.Listed, fn.Signature()
		if !e.Has(contract.Assumed) && (e != 0 || sig.Recv() != nil && contract.Convention(sig) != contract.Assumed) {
			pass.ExportObjectFact(fn, &Fact{e})
		}
	}
}

// declared returns the functions and methods of pkg, those of interfaces included.
func declared(pkg *types.Package) (fns []*types.Func) {
	for _, name := range pkg.Scope().Names() {
		switch obj := pkg.Scope().Lookup(name).(type) {
		case *types.Func:
			fns = append(fns, obj)
		case *types.TypeName:
			if named, ok := obj.Type().(*types.Named); ok && !obj.IsAlias() {
				fns = slices.AppendSeq(fns, named.Methods())
				if iface, ok := named.Underlying().(*types.Interface); ok {
					fns = slices.AppendSeq(fns, iface.ExplicitMethods())
				}
			}
		}
	}
	return slices.DeleteFunc(fns, func(fn *types.Func) bool { return fn.Pkg() != pkg || fn.Origin() != fn })
}

func isAbstract(fn *types.Func) bool {
	recv := fn.Signature().Recv()
	return recv != nil && types.IsInterface(recv.Type())
}

// Imported returns the contract that the table or the facts give to fn.
func (t *Table) Imported(fn *types.Func) contract.Contract {
	c, ok := t.known[fn]
	if !ok {
		c, _ = contract.Lookup(fn)
		c.Effect |= t.imported[fn.Origin()]
		t.known[fn] = c
	}
	return c
}

// Of returns the contract of fn.
func (t *Table) Of(fn *types.Func) contract.Contract {
	fn = fn.Origin()
	c, ok := t.known[fn]
	if ok {
		return c
	}
	t.known[fn] = c // a recursive call has no effects
	if c, ok = contract.Lookup(fn); !ok {
		switch {
		case isAbstract(fn):
			c.Effect = t.agreed(fn)
		case fn.Pkg() == t.pkg:
			c.Effect = t.OfBody(t.prog.FuncValue(fn))
		default:
			c.Effect = t.imported[fn]
		}
		if contract.IsRead(fn) {
			c.Effect |= contract.Reads | contract.Borrows
		}
	}
	t.known[fn] = c
	return c
}

// agreed returns the effects that all the implementations in sight of an
// interface method have. If there is none, it goes by the method's signature.
func (t *Table) agreed(method *types.Func) contract.Effect {
	iface := method.Signature().Recv().Type().Underlying().(*types.Interface)
	effect, found := t.imported[method]
	for _, fn := range t.methods[method.Name()] {
		if implements(fn, method, iface) && !t.forwards(fn, method) {
			if !found {
				effect, found = ^contract.Effect(0), true
			}
			effect &= t.Of(fn).Effect
		}
	}
	if !found {
		return contract.Convention(method.Signature())
	}
	return effect &^ contract.Listed
}

// forwards reports whether fn gives its context to another implementation of
// method, as a wrapper does. It then has the effects of the others.
func (t *Table) forwards(fn, method *types.Func) bool {
	body, i := t.prog.FuncValue(fn), contract.ContextParam(fn.Signature())
	return body != nil && body.Blocks != nil && i >= 0 && slices.ContainsFunc(uses(body.Params[i+1], nil), func(use ssa.Instruction) bool {
		call, ok := use.(*ssa.Call)
		return ok && Callee(&call.Call) == method
	})
}

// implements reports whether fn may be what a call of method runs. Generic
// types are compared by the names of their methods alone.
func implements(fn, method *types.Func, iface *types.Interface) bool {
	recv := fn.Signature().Recv().Type()
	if _, ok := types.Unalias(recv).(*types.Pointer); !ok {
		recv = types.NewPointer(recv)
	}
	named, _ := method.Signature().Recv().Type().(*types.Named)
	if fn.Signature().RecvTypeParams().Len() == 0 && (named == nil || named.TypeParams().Len() == 0) {
		return types.Implements(recv, iface)
	}
	for m := range iface.Methods() {
		if obj, _, _ := types.LookupFieldOrMethod(recv, true, m.Pkg(), m.Name()); obj == nil {
			return false
		}
	}
	return fn.Signature().Params().Len() == method.Signature().Params().Len()
}

// OfCall returns the contract of the function that call calls.
func (t *Table) OfCall(call *ssa.CallCommon) contract.Contract {
	if fn := Callee(call); fn != nil {
		return t.Of(fn).On(call.Value.Type())
	}
	if fn := call.StaticCallee(); fn != nil {
		return contract.Contract{Effect: t.OfBody(fn)}
	}
	if _, ok := call.Value.(*ssa.Builtin); ok {
		return contract.Contract{Effect: contract.Ignores}
	}
	return contract.Contract{Effect: contract.Convention(call.Signature())}
}

// Callee returns the declared function or method that call names, or nil.
func Callee(call *ssa.CallCommon) *types.Func {
	if call.IsInvoke() {
		return call.Method.Origin()
	}
	if fn := call.StaticCallee(); fn != nil {
		if obj, ok := fn.Object().(*types.Func); ok {
			return obj.Origin()
		}
	}
	return nil
}
