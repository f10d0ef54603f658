package sim

import (
	"go/constant"
	"go/types"
	"math"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// A Value is a value of a run. Copies of it are the same *Value, and a pointer
// stands for the variable that it points to. A rule sees it as it is at the end
// of the run.
type Value struct {
	Type    types.Type // may be nil
	Source  ssa.Value  // the expression that first gave it, or nil
	Made    *Event     // the call or the receive that it comes from, or nil
	From    []*Value   // what it was computed from or read out of
	Owner   *Value     // for a field or an element, the variable or the container that it is in
	Field   *types.Var // for a field or a value first read from one, that field
	Cause   *Event     // for a cancellation error or what is computed from one, the step that found the cancel
	Outside bool       // the code that was followed did not make it

	tainted bool // unknown code computed it from the cancel, so a branch on it is not followed
	wraps   bool // errors.Is finds the cancellation in it
	escaped bool
	written bool // the run has assigned to the variable
	blank   bool // what has not been written is zero
	exact   bool // items are all the elements of a slice, in order

	lo, hi  int64          // the range of an integer; for other types 0 is the zero value, and 1 any other
	literal constant.Value // a string constant
	test    *test          // the comparison that a boolean stands for
	mark    int32          // the step at which it was last invalidated

	readAt  int32    // the number of loop rounds before content was guessed
	content *Value   // of a variable; nil until it is read or written
	key     any      // its key among the parts of Owner
	parts   []part   // the variables inside a variable or a container
	fields  []part   // the fields of a struct value that are not those of base
	base    *Value   // the struct value that this one is a changed copy of
	items   []*Value // what a slice, a closure or a wrapper holds
	length  *Value
	dynamic types.Type // the type in an interface

	fn   *function
	ch   *channel
	ctx  *Context // the context that it is or carries
	sync *syncState
}

type part struct {
	key   any
	value *Value
}

func lookup(parts []part, key any) *Value {
	for _, p := range parts {
		if p.key == key {
			return p.value
		}
	}
	return nil
}

// IsZero reports whether v is known to be nil, false, zero or empty.
func (v *Value) IsZero() bool { return v.lo == 0 && v.hi == 0 }

// NonZero reports whether v is known not to be zero.
func (v *Value) NonZero() bool { return v.lo > 0 || v.hi < 0 }

// Int returns the value of an integer or a boolean, and reports whether it is known.
func (v *Value) Int() (int64, bool) { return v.lo, v.lo == v.hi }

// Escaped reports whether code that was not followed can reach v. The results
// of the root function escape when it returns.
func (v *Value) Escaped() bool { return v.escaped }

// Shared reports whether v is known to code that was not followed.
func (v *Value) Shared() bool { return v.Outside || v.escaped }

// Items returns the known elements of a slice.
func (v *Value) Items() []*Value { return v.items }

// Root returns the outermost variable or value that v is a part of or was read
// out of. That may be v itself.
func (v *Value) Root() *Value {
	for v.Owner != nil {
		v = v.Owner
	}
	return v
}

// Within reports whether v is whole, or is a part of it or was read out of it.
func (v *Value) Within(whole *Value) bool {
	for ; v != nil; v = v.Owner {
		if v == whole {
			return true
		}
	}
	return false
}

// Given reports whether v was there before the run began.
func (v *Value) Given() bool { return v.Outside && v.Root().Outside && v.Root().Made == nil }

// Holds reports whether x is v or can be reached from it.
func (v *Value) Holds(x *Value) bool {
	return v.Find(func(held *Value) bool { return held == x }) != nil
}

// Find returns a value that matches, among v and those that it holds, or nil.
func (v *Value) Find(match func(*Value) bool) *Value { return search(v, (*Value).held, match) }

// Origin returns a value that matches, among v and those that it was computed
// from, or nil.
func (v *Value) Origin(match func(*Value) bool) *Value {
	return search(v, func(v *Value, visit func(*Value)) {
		visit(v.Owner)
		for _, from := range v.From {
			visit(from)
		}
	}, match)
}

func search(v *Value, neighbors func(*Value, func(*Value)), match func(*Value) bool) (found *Value) {
	seen := map[*Value]bool{}
	var visit func(*Value)
	visit = func(v *Value) {
		if v == nil || found != nil || seen[v] {
			return
		}
		if seen[v] = true; match(v) {
			found = v
			return
		}
		neighbors(v, visit)
	}
	visit(v)
	return found
}

// held visits the values that v refers to. Some may be nil.
func (v *Value) held(visit func(*Value)) {
	visit(v.content)
	visit(v.base)
	for _, p := range v.parts {
		visit(p.value)
	}
	for _, p := range v.fields {
		visit(p.value)
	}
	for _, item := range v.items {
		visit(item)
	}
	if v.ch != nil {
		for _, sent := range v.ch.buffer {
			visit(sent.Args[1])
		}
	}
}

// Global returns the qualified name of the package-level variable that v was read from, or "".
func (v *Value) Global() string {
	if v.Owner != nil {
		if g, ok := v.Owner.Source.(*ssa.Global); ok && g.Object() != nil {
			return contract.Name(g.Object())
		}
	}
	return ""
}

// fresh returns a new value that is not zero.
func (m *machine) fresh(t types.Type) *Value {
	return &Value{Type: t, lo: 1, hi: 1}
}

func (m *machine) zero(t types.Type) *Value {
	return &Value{Type: t, blank: true, exact: true}
}

func (m *machine) number(t types.Type, n int64) *Value {
	return &Value{Type: t, lo: n, hi: n}
}

func (m *machine) boolean(b bool) *Value { return m.number(types.Typ[types.Bool], bit(b)) }

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

// unknown returns a value of type t that is computed from some others.
func (m *machine) unknown(t types.Type, from ...*Value) *Value {
	v := &Value{Type: t, From: from, Outside: true, hi: 1}
	if isBasic(t, types.IsNumeric) {
		v.lo, v.hi = math.MinInt64, math.MaxInt64
		if isBasic(t, types.IsUnsigned) {
			v.lo = 0
		}
	}
	v.tainted = slices.ContainsFunc(from, func(x *Value) bool { return x.tainted })
	return v
}

func (m *machine) constant(c *ssa.Const) *Value {
	v := m.constants[c]
	switch {
	case v != nil:
		return v
	case c.Value == nil:
		v = m.zero(c.Type())
	case c.Value.Kind() == constant.Bool:
		v = m.boolean(constant.BoolVal(c.Value))
	case c.Value.Kind() == constant.String:
		v = m.boolean(constant.StringVal(c.Value) != "")
		v.literal = c.Value
	default:
		if n, exact := constant.Int64Val(constant.ToInt(c.Value)); exact {
			v = m.number(nil, n)
		} else {
			v = m.unknown(c.Type())
		}
	}
	if v.Type, v.Source = c.Type(), c; c.Value != nil && !v.Outside && v.literal == nil {
		m.constants[c] = v // no run can change it, whereas a run can guess the length of a string
	}
	return v
}

func isBasic(t types.Type, info types.BasicInfo) bool {
	if t == nil {
		return false
	}
	basic, ok := t.Underlying().(*types.Basic)
	return ok && basic.Info()&info != 0
}

// IsInteger reports whether v has an integer type.
func (v *Value) IsInteger() bool { return isBasic(v.Type, types.IsInteger) }

// elem returns the type of what a value of type t points to or holds, or nil.
func elem(t types.Type) types.Type {
	if t != nil {
		if container, ok := t.Underlying().(interface{ Elem() types.Type }); ok {
			return container.Elem()
		}
	}
	return nil
}
