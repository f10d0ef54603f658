package sim

import (
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"strings"

	"github.com/belay/belay/audit/internal/contract"
)

// A test is x == y or x < y, or the negation of one.
type test struct {
	less, negated bool
	x, y          *Value
}

// A fact names a test, so that the run gives it the same answer each time.
type fact struct {
	less bool
	x, y any
}

func (t *test) fact() fact {
	key := func(v *Value) any {
		if v.literal != nil {
			return v.literal.ExactString()
		}
		if n, known := v.Int(); known && v.IsInteger() {
			return n
		}
		return v
	}
	return fact{t.less, key(t.x), key(t.y)}
}

// binary returns x op y, which has type t.
func (m *machine) binary(op token.Token, x, y *Value, t types.Type) *Value {
	v := m.unknown(t, x, y)
	switch op {
	case token.EQL, token.NEQ:
		v.test = &test{false, op == token.NEQ, x, y}
	case token.LSS, token.GEQ:
		v.test = &test{true, op == token.GEQ, x, y}
	case token.GTR, token.LEQ:
		v.test = &test{true, op == token.LEQ, y, x}
	case token.ADD, token.SUB, token.MUL:
		if v.IsInteger() {
			v.lo, v.hi = arithmetic(op, x, y, v.lo, v.hi)
		}
	}
	if v.test != nil {
		if v.Cause = x.Cause; v.Cause == nil {
			v.Cause = y.Cause
		}
		v.tainted = v.tainted || v.Cause != nil
	}
	return v
}

// arithmetic returns the range of x op y, or else the widest range, lo to hi.
func arithmetic(op token.Token, x, y *Value, lo, hi int64) (int64, int64) {
	small := func(n int64) bool { return math.MinInt32 < n && n < math.MaxInt32 }
	n, known := y.Int()
	switch {
	case !known || !small(n) || !small(x.lo):
		return lo, hi
	case op == token.MUL:
		if x.lo == x.hi {
			return x.lo * n, x.lo * n
		}
		return lo, hi
	case op == token.SUB:
		n = -n
	}
	if small(x.hi) {
		hi = x.hi + n
	}
	return x.lo + n, hi
}

func (m *machine) not(x *Value) *Value {
	v := m.binary(token.EQL, x, m.boolean(false), x.Type)
	v.tainted = x.tainted
	return v
}

// truth returns the value of the boolean v, and reports whether the run has settled it.
func (m *machine) truth(v *Value) (value, known bool) {
	if v.lo != v.hi && v.test != nil {
		if holds, known := m.decide(v.test); known {
			v.lo = bit(holds != v.test.negated)
			v.hi = v.lo
		}
	}
	return v.lo != 0, v.lo == v.hi
}

// decide returns the answer to t, leaving out its negation, if that is settled.
func (m *machine) decide(t *test) (holds, known bool) {
	x, y := t.x, t.y
	m.truth(x)
	m.truth(y)
	switch ordered := isBasic(x.Type, types.IsNumeric|types.IsBoolean); {
	case x == y:
		return !t.less, true
	case t.less:
		if ordered && (x.hi < y.lo || x.lo >= y.hi) {
			return x.hi < y.lo, true
		}
	case x.hi < y.lo || y.hi < x.lo:
		return false, true
	case x.literal != nil && y.literal != nil:
		return constant.Compare(x.literal, token.EQL, y.literal), true
	case x.IsZero() && y.IsZero(), ordered && x.lo == x.hi && y.lo == y.hi:
		return true, true
	case x.Cause != nil && y.Global() != "":
		return m.matches(x, y)
	case y.Cause != nil && x.Global() != "":
		return m.matches(y, x)
	case x.Global() != "" && y.Global() != "" && contract.IsError(x.Type), x.ch != nil && y.ch != nil && !x.Outside && !y.Outside:
		return false, true
	}
	holds, known = m.facts[t.fact()]
	return holds, known
}

// matches returns whether the cancellation error err is the error in a
// package-level variable, if that is known. Code that was not followed may have
// turned the cancel into an error of its own package.
func (m *machine) matches(err, sentinel *Value) (holds, known bool) {
	name, found := sentinel.Global(), err.Cause
	if name == "context.Canceled" || name == "context.DeadlineExceeded" {
		expired := found.Ctx.End() == m.Cancel && m.expired
		return err.wraps && expired == (name == "context.DeadlineExceeded"), err.wraps || !err.Outside
	}
	return false, found.Op == contract.Err && err.wraps || found.Effect.Has(contract.Assumed) && err.wraps || strings.HasPrefix(name, "io.") || name == "database/sql.ErrNoRows"
}

// assume releases the boolean v.
func (m *machine) assume(v *Value, value bool) {
	v.lo = bit(value)
	v.hi = v.lo
	t := v.test
	if t == nil {
		return
	}
	x, y, holds := t.x, t.y, value != t.negated
	m.facts[t.fact()] = holds
	switch {
	case isBasic(x.Type, types.IsBoolean) && y.lo == y.hi:
		m.assume(x, holds == (y.lo != 0))
	case t.less && !x.IsInteger():
	case t.less && holds:
		x.hi, y.lo = min(x.hi, y.hi-1), max(y.lo, x.lo+1)
	case t.less:
		x.lo, y.hi = max(x.lo, y.lo), min(y.hi, x.hi)
	case holds:
		x.lo, x.hi = max(x.lo, y.lo), min(x.hi, y.hi)
		y.lo, y.hi = x.lo, x.hi
		if x.literal == nil {
			x.literal = y.literal
		}
	default:
		x.exclude(y)
		y.exclude(x)
	}
}

// exclude narrows the range of v, which differs from other.
func (v *Value) exclude(other *Value) {
	n, known := other.Int()
	switch {
	case !known || n != 0 && !other.IsInteger() || v.lo == v.hi:
	case n == v.lo:
		v.lo++
	case n == v.hi:
		v.hi--
	}
}

// Compares returns the operands of the comparison that v stands for, the lesser
// first, or nil. It also reports whether the comparison is one of order.
func (v *Value) Compares() (x, y *Value, ordered bool) {
	if v.test == nil {
		return nil, nil, false
	}
	return v.test.x, v.test.y, v.test.less
}
