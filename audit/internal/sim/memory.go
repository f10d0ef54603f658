package sim

import (
	"go/token"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// variable returns the variable with the given key inside owner. The key is a
// field, or what keyOf returns.
func (m *machine) variable(owner *Value, key any, pointer types.Type) *Value {
	v := lookup(owner.parts, key)
	if v == nil {
		v = m.fresh(pointer)
		v.Owner, v.key, v.Outside, v.escaped = owner, key, owner.Outside, owner.escaped
		v.Field, _ = key.(*types.Var)
		owner.parts = append(owner.parts, part{key, v})
	}
	return v
}

// keyOf returns the key of the element of a slice or map at index.
func keyOf(index *Value) any { return (&test{x: index, y: index}).fact().x }

// load returns the value of the variable p, which is of type t.
func (m *machine) load(p *Value, t types.Type) *Value {
	if p.content != nil && p.Shared() && !p.written && p.readAt != m.rounds && isPlain(p.content) && !m.isConstant(p) {
		p.content = m.guess(p, t) // another goroutine may have changed it since the last round of a loop
	}
	v := m.contentOf(p, t)
	if len(p.parts) == 0 {
		return v
	}
	whole := m.fresh(t)
	whole.base, whole.lo = v, 0
	for _, inner := range p.parts {
		whole.fields = append(whole.fields, part{inner.key, m.load(inner.value, elem(inner.value.Type))})
	}
	return whole
}

// contentOf is like load, but ignores what has been written to the parts of p.
func (m *machine) contentOf(p *Value, t types.Type) *Value {
	switch i, indexed := p.key.(int64); {
	case p.content != nil:
		return p.content
	case p.key == nil:
		p.content = m.guess(p, t)
	case indexed && p.Owner.exact && 0 <= i && i < int64(len(p.Owner.items)):
		p.content = p.Owner.items[i]
	case p.Field != nil || p.Owner.content != nil || p.key == atomicKey:
		whole := m.contentOf(p.Owner, elem(p.Owner.Type))
		if p.content = m.field(whole, p.key, t); p.content.Owner == whole && whole.Owner == p.Owner {
			p.content.Owner, p.content.From = p, whole.From
		}
	default:
		p.content = m.anyElement(p.Owner, t)
	}
	p.readAt = m.rounds
	return p.content
}

// guess returns an unknown value for the variable p.
func (m *machine) guess(p *Value, t types.Type) *Value {
	v := m.inside(p, t)
	v.Field, p.readAt = p.Field, m.rounds
	if contract.IsError(t) && v.Global() != "" && m.isConstant(p) {
		v.lo = 1
	}
	return v
}

// inside returns an unknown value that is read out of owner.
func (m *machine) inside(owner *Value, t types.Type) *Value {
	v, root := m.unknown(t), owner.Root()
	v.Owner, v.tainted = owner, owner.tainted || root.tainted
	switch {
	case t == nil:
	case root.Cause != nil && contract.IsError(t): // the result holds the error of its call
		return m.cancelError(root.Cause)
	case root.Made != nil && types.IsInterface(t) && contract.IsResource(t): // such as the body of a response
		v.items, v.ctx, v.lo = []*Value{root}, root.ctx, 1
	}
	return v
}

// field returns a field of the struct value s, or an element of an array.
func (m *machine) field(s *Value, key any, t types.Type) *Value {
	v := lookup(s.fields, key)
	switch {
	case v != nil:
		return v
	case s.base != nil:
		return m.field(s.base, key, t)
	case s.blank:
		return m.zero(t)
	}
	v = m.inside(s, t)
	v.Field, _ = key.(*types.Var)
	s.fields = append(s.fields, part{key, v})
	return v
}

// anyElement returns an element of a slice or map, without knowing which. The
// known elements escape, since the result may be any of them.
func (m *machine) anyElement(container *Value, t types.Type) *Value {
	for _, item := range container.items {
		m.escape(item)
	}
	v := m.inside(container, t)
	v.tainted = v.tainted || slices.ContainsFunc(container.items, func(item *Value) bool { return item.Cause != nil })
	return v
}

// store writes v to the variable p.
func (m *machine) store(p, v *Value) {
	p.overwrite(v)
	if owner := p.Owner; p.key != nil && p.Field == nil && owner.content == nil { // an element of a slice or map
		owner.items = slices.Clone(owner.items)
		if i, ok := p.key.(int64); ok && owner.exact && 0 <= i && i < int64(len(owner.items)) {
			owner.items[i] = v
		} else {
			owner.items, owner.exact = append(owner.items, v), false
		}
	}
	if p.Shared() {
		m.escape(v)
	}
}

func (v *Value) overwrite(content *Value) {
	v.content, v.written = content, content != nil
	for _, p := range v.parts {
		p.value.overwrite(nil)
	}
}

// escape notes that code which is not followed can reach v.
func (m *machine) escape(v *Value) {
	if v == nil || v.escaped {
		return
	}
	v.escaped = true
	v.held(m.escape)
	m.forget(v)
}

// invalidate notes that a call may have written to v and to the variables in it.
func (m *machine) invalidate(v *Value, from []*Value) {
	if v.mark == m.steps {
		return
	}
	v.mark = m.steps
	if m.forget(v) {
		v.content.From = from
	}
	for _, p := range v.parts {
		m.invalidate(p.value, from)
	}
	if v.fn == nil && v.exact {
		for _, item := range v.items {
			m.invalidate(item, from)
		}
	}
}

// forget drops what is known of the variable p, and reports whether it did. A
// variable keeps a channel, a pointer or the like, whose identity matters more.
func (m *machine) forget(p *Value) bool {
	if p.content == nil || p.Outside && !p.written || !isPlain(p.content) && !p.content.blank || p.content.Cause != nil || m.isConstant(p) {
		return false
	}
	p.content, p.written = m.guess(p, elem(p.Type)), false
	return true
}

// isPlain reports whether v is a number, a string, a boolean, an error or a slice.
func isPlain(v *Value) bool {
	if v.Type == nil {
		return false
	}
	switch v.Type.Underlying().(type) {
	case *types.Basic, *types.Slice:
		return true
	}
	return contract.IsError(v.Type)
}

// isConstant reports whether the variable p keeps its first value.
func (m *machine) isConstant(p *Value) bool {
	if p.Field != nil {
		return len(m.Aliases.Stores[p.Field]) == 0 && (p.Outside || !p.Field.Exported())
	}
	switch source := p.Source.(type) {
	case *ssa.Global:
		return contract.IsError(elem(source.Type()))
	case *ssa.Alloc:
		return writes(source) <= 1
	}
	return p.key != nil && p.key != atomicKey
}

// writes returns the number of assignments to the local variable v, or a large
// number if its address is used for anything else.
func writes(v ssa.Value) (n int) {
	for _, instr := range *v.Referrers() {
		switch instr := instr.(type) {
		case *ssa.UnOp:
		case *ssa.MakeClosure:
			n += 2 * writes(instr.Fn.(*ssa.Function).FreeVars[slices.Index(instr.Bindings, v)])
		case *ssa.Store:
			if n++; instr.Val == v {
				n++
			}
		default:
			n += 2
		}
	}
	return n
}

// lengthOf returns len(v), for a slice, a map or a string.
func (m *machine) lengthOf(v *Value) *Value {
	if v.exact || v.IsZero() {
		return m.number(types.Typ[types.Int], int64(len(v.items)))
	}
	if v.length == nil {
		v.length = m.unknown(types.Typ[types.Int], v)
		v.length.lo, v.length.hi = 0, math.MaxInt64
	}
	return v.length
}

// slice returns x[low:high]. Either bound may be nil.
func (m *machine) slice(x, low, high *Value, t types.Type) *Value {
	v := m.fresh(t)
	v.From, v.Owner, v.Outside, v.items, v.exact, v.tainted = []*Value{x}, x, x.Outside, x.items, x.exact, x.tainted
	if array, ok := underlying(elem(x.Type)).(*types.Array); ok && x.content != nil {
		v.length, v.exact = m.number(types.Typ[types.Int], array.Len()), int64(len(x.parts)) == array.Len()
		for i := range int64(len(x.parts)) {
			v.items = append(v.items, m.load(m.variable(x, i, nil), array.Elem()))
		}
	}
	if low == nil && high == nil {
		return v
	}
	from, to := int64(0), int64(len(v.items))
	if v.length = high; low != nil {
		from, v.length, v.exact = low.lo, nil, v.exact && low.lo == low.hi
	}
	if high != nil {
		to, v.exact = high.lo, high.IsZero() || v.exact && high.lo == high.hi
	}
	if v.exact = v.exact && 0 <= from && from <= to && to <= int64(len(v.items)); v.exact {
		v.items = v.items[from:to]
	}
	if isBasic(t, types.IsString) {
		v.lo, v.exact = 0, false
	}
	return v
}

func (m *machine) append(s, more *Value, t types.Type) *Value {
	v := m.fresh(t)
	v.From, v.items, v.exact = []*Value{s, more}, slices.Concat(s.items, more.items), s.exact && more.exact
	if len(more.items) == 0 {
		v.lo = s.lo
	}
	if !v.exact {
		v.length = m.binary(token.ADD, m.lengthOf(s), m.lengthOf(more), types.Typ[types.Int])
	}
	return v
}

// lookup returns the entry of a map, and whether there is one.
func (m *machine) lookup(table, key *Value, t types.Type) (v, ok *Value) {
	if table.exact && len(table.parts) == 0 && !table.Shared() {
		return m.zero(t), m.boolean(false)
	}
	entry := m.variable(table, keyOf(key), nil)
	if entry.written {
		return entry.content, m.boolean(true)
	}
	return m.load(entry, t), m.unknown(types.Typ[types.Bool], table, key)
}

func underlying(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	return t.Underlying()
}
