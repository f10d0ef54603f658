package model

import (
	"go/types"
	"slices"
)

// A Type is what the rules need to know of a Go type.
type Type struct {
	Name   string // "path.Name" of a named type or of a pointer to one
	Traits Trait
}

// A Trait is a set of properties of a type.
type Trait uint32

// The traits.
const (
	Context  Trait = 1 << iota // context.Context
	Request                    // *http.Request
	Response                   // has the methods of http.ResponseWriter
	Error                      // error
	Fails                      // error, or a tuple that ends in one
	Bool                       // bool
	Chan                       // any channel
	Signal                     // struct{}, or a channel of it
	Function                   // any function
	Struct                     // any struct
	Slice                      // any slice or map
	Basic                      // a number, string or bool
	Nilable                    // comparable with nil
	Abstract                   // an interface or type parameter
	Reader                     // has a method that consumes input
	Closer                     // must be closed or released
	Cursor                     // has Next or Scan, and Err
)

// Is reports whether t has any of the traits.
func (t Type) Is(traits Trait) bool { return t.Traits&traits != 0 }

// typeCache describes each type once.
type typeCache struct {
	described map[types.Type]Type
	pointers  map[types.Type]*types.Pointer
}

func newTypeCache() typeCache {
	return typeCache{map[types.Type]Type{}, map[types.Type]*types.Pointer{}}
}

func (c typeCache) pointerTo(p *types.Pointer) *types.Pointer {
	if c.pointers[p.Elem()] == nil {
		c.pointers[p.Elem()] = p
	}
	return c.pointers[p.Elem()]
}

func (c typeCache) of(t types.Type) Type {
	if p, ok := t.(*types.Pointer); ok { // SSA makes a new one for each address
		t = c.pointerTo(p)
	}
	d, ok := c.described[t]
	if !ok && t != nil {
		d = describe(types.Unalias(t))
		c.described[t] = d
	}
	return d
}

func describe(t types.Type) Type {
	d := Type{Name: typeName(t)}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		d.Traits = Basic
		if u.Info()&types.IsBoolean != 0 {
			d.Traits |= Bool
		}
		return d
	case *types.Tuple:
		if u.Len() > 0 && typeName(u.At(u.Len()-1).Type()) == "error" {
			d.Traits = Fails
		}
		return d
	case *types.Chan:
		d.Traits = Chan | Nilable
		if s, ok := u.Elem().Underlying().(*types.Struct); ok && s.NumFields() == 0 {
			d.Traits |= Signal
		}
	case *types.Struct:
		d.Traits = Struct
		if u.NumFields() == 0 {
			d.Traits |= Signal
		}
	case *types.Signature:
		d.Traits = Function | Nilable
	case *types.Slice, *types.Map:
		d.Traits = Slice | Nilable
	case *types.Interface:
		d.Traits = Abstract | Nilable
	case *types.Pointer:
		d.Traits = Nilable
		if types.IsInterface(u.Elem()) {
			return Type{Traits: Nilable}
		}
	}
	switch d.Name {
	case "":
		if !d.Is(Abstract) {
			return d
		}
	case "error":
		d.Traits |= Error | Fails
	case "context.Context":
		d.Traits |= Context
	case "net/http.Request":
		d.Traits |= Request
	case "net/http.Response":
		d.Traits |= Closer
	}
	d.Traits |= methodTraits(t)
	return d
}

func methodTraits(t types.Type) (traits Trait) {
	names := methodNames(t)
	has := func(any ...string) bool {
		return slices.ContainsFunc(any, func(name string) bool { return slices.Contains(names, name) })
	}
	if has("WriteHeader") && has("Header") {
		traits |= Response
	}
	if has("Read", "ReadString", "ReadLine", "ReadMessage", "ReadFrame", "ReadFrom", "ReadByte", "ReadRune", "ReadBytes", "ReadJSON", "ReadMsg", "ReadPacket",
		"Receive", "Recv", "RecvMsg", "Decode", "Scan") {
		traits |= Reader
	}
	if has("Close", "Release", "Rollback") || has("Unlock") && !has("Lock") {
		traits |= Closer
	}
	if has("Next", "Scan") && has("Err") {
		traits |= Cursor
	}
	return traits
}

// methodNames lists the methods of t and of what it embeds. It is far cheaper
// than a method set, and need not be as exact.
func methodNames(t types.Type) (names []string) {
	for todo, i := []types.Type{t}, 0; i < len(todo) && i < 16; i++ {
		t := types.Unalias(todo[i])
		if p, ok := t.(*types.Pointer); ok {
			t = types.Unalias(p.Elem())
		}
		if named, ok := t.(*types.Named); ok {
			for m := range named.Origin().Methods() {
				names = append(names, m.Name())
			}
		}
		switch u := t.Underlying().(type) {
		case *types.Interface:
			for m := range u.Methods() {
				names = append(names, m.Name())
			}
		case *types.Struct:
			for field := range u.Fields() {
				if field.Embedded() {
					todo = append(todo, field.Type())
				}
			}
		}
	}
	return names
}

func typeName(t types.Type) string {
	t = types.Unalias(t)
	if p, ok := t.(*types.Pointer); ok {
		t = types.Unalias(p.Elem())
	}
	if named, ok := t.(*types.Named); ok {
		return qualified(named.Obj())
	}
	return ""
}

func qualified(obj types.Object) string {
	if obj.Pkg() == nil {
		return obj.Name()
	}
	return obj.Pkg().Path() + "." + obj.Name()
}

func funcKey(fn *types.Func) string {
	if recv := fn.Signature().Recv(); recv != nil {
		return typeName(recv.Type()) + "." + fn.Name()
	}
	return qualified(fn)
}

// indexInterfaces finds the interfaces that only this package can implement,
// as they have an unexported method, and that it implements once.
func (p *Package) indexInterfaces() {
	p.sole = map[string]string{}
	var private, concrete []*types.Named
	scope := p.pass.Pkg.Scope()
	for _, name := range scope.Names() {
		obj, _ := scope.Lookup(name).(*types.TypeName)
		if obj == nil || obj.IsAlias() {
			continue
		}
		named, _ := obj.Type().(*types.Named)
		if named == nil || named.TypeParams() != nil {
			continue
		}
		if iface, ok := named.Underlying().(*types.Interface); !ok {
			concrete = append(concrete, named)
		} else if slices.ContainsFunc(slices.Collect(iface.Methods()), func(m *types.Func) bool { return !m.Exported() }) {
			private = append(private, named)
		}
	}
	for _, iface := range private {
		impls := slices.DeleteFunc(slices.Clone(concrete), func(t *types.Named) bool {
			return !types.Implements(types.NewPointer(t), iface.Underlying().(*types.Interface))
		})
		if len(impls) == 1 {
			p.sole[typeName(iface)] = typeName(impls[0])
		}
	}
}
