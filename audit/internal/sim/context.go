package sim

import (
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/belay/belay/audit/internal/contract"
)

// A Context is a context of a run. Its methods accept a nil receiver, which
// stands for no context.
type Context struct {
	Parent  *Context // nil if the end of no other context is known to end it
	Made    *Event   // the call that made it, or nil
	Value   *Value   // for one that comes from outside, the context or the request
	Request bool     // net/http ends it when the root function returns
	Cancel  *Value   // its cancel function, or nil

	ends ending
	end  *Event
	done *Value
}

// An ending says what can end a context, apart from its parent and its cancel function.
type ending uint8

const (
	never      ending = iota
	byCaller          // whoever made it, at any time
	byDeadline        // a deadline that the run has set
	unknown           // it may be tied to the run's other contexts in ways that are not known
)

// End returns the step that ended c, or nil.
func (c *Context) End() (end *Event) {
	for ; c != nil; c = c.Parent {
		if c.end != nil && (end == nil || c.end.Index < end.Index) {
			end = c.end
		}
	}
	return end
}

// Under reports whether c is ancestor or is derived from it.
func (c *Context) Under(ancestor *Context) bool {
	for ; c != nil; c = c.Parent {
		if c == ancestor {
			return true
		}
	}
	return false
}

// Root returns the outermost context that c is derived from, which may be c.
func (c *Context) Root() *Context {
	for c != nil && c.Parent != nil {
		c = c.Parent
	}
	return c
}

// Source returns the context whose own end ended c, or nil.
func (c *Context) Source() *Context {
	end := c.End()
	for c != nil && (end == nil || c.end != end) {
		c = c.Parent
	}
	return c
}

// FromCaller reports whether c is derived from a parameter of the root function, and can end.
func (c *Context) FromCaller() bool {
	root := c.Root()
	if root == nil || root.Value == nil || root.ends != byCaller {
		return false
	}
	_, isParam := root.Value.Source.(*ssa.Parameter)
	return isParam || root.Request
}

// HasDeadline reports whether the run has given c a deadline of its own.
func (c *Context) HasDeadline() bool { return c != nil && c.ends == byDeadline }

// MayEnd reports whether anything but a step of the run can end c.
func (c *Context) MayEnd() bool {
	for ; c != nil; c = c.Parent {
		if c.ends != never || c.Cancel != nil && c.Cancel.escaped {
			return true
		}
	}
	return false
}

// causes returns the contexts whose ends are worth trying, to end c: the
// outermost that can be canceled, and the innermost that has a deadline.
func (c *Context) causes() []*Context {
	var canceled, expired *Context
	for ; c != nil; c = c.Parent {
		if c.ends == byCaller || c.Cancel != nil && c.Cancel.escaped {
			canceled = c
		}
		if c.ends == byDeadline && expired == nil {
			expired = c
		}
	}
	return slices.Compact(slices.DeleteFunc([]*Context{canceled, expired}, func(c *Context) bool { return c == nil }))
}

// Context returns the context that v is or carries, or nil if the run did not use it as one.
func (v *Value) Context() *Context { return v.ctx }

// DoneOf returns the context whose Done channel v is, or nil.
func (v *Value) DoneOf() *Context {
	if v.ch == nil {
		return nil
	}
	return v.ch.ctx
}

// contextOf returns the context that v is, or that the request v has.
func (m *machine) contextOf(v *Value) *Context {
	if v.ctx != nil {
		return v.ctx
	}
	root := v.Root()
	if contract.IsRequest(v.Type) && root != v && contract.IsExchange(root.Type) {
		v.ctx = m.contextOf(root)
		return v.ctx
	}
	v.ctx = &Context{Value: v, Made: v.Made, ends: byCaller}
	_, isParam := v.Source.(*ssa.Parameter)
	switch class := m.Aliases.Of(v.Source); {
	case !v.Outside || v.Made != nil && (v.Made.Ctx != nil || contract.IsRequest(v.Type)):
		v.ctx.ends = unknown
	case contract.IsRequest(v.Type):
		v.ctx.Request = isParam && slices.ContainsFunc(m.Root.Params, func(p *Value) bool { return contract.IsResponseWriter(p.Type) })
	case contract.IsExchange(v.Type):
		v.ctx.Request = isParam
	case !contract.IsContext(v.Type):
		v.ctx.ends = unknown
	case m.comesFrom(v, contract.Background, contract.WithoutCancel):
		v.ctx.ends = never
	case v.Field != nil && len(class.Sources) == 1 && m.comesFrom(v, contract.WithGroup):
		v.ctx.Parent = m.groupContext(class.Sources[0])
	}
	return v.ctx
}

// comesFrom reports whether the package sets the outside value v, and only to
// results of the given operations.
func (m *machine) comesFrom(v *Value, ops ...contract.Op) bool {
	class := m.Aliases.Of(v.Source)
	return !class.Foreign && len(class.Sources) > 0 && !slices.ContainsFunc(class.Sources, func(source ssa.Value) bool {
		call, ok := source.(*ssa.Call)
		return !ok || !slices.Contains(ops, m.Effects.OfCall(&call.Call).Op)
	})
}

// groupContext returns the context that a call of errgroup.WithContext made before the run.
func (m *machine) groupContext(call ssa.Value) *Context {
	if m.groups[call] == nil {
		m.groups[call] = &Context{}
	}
	return m.groups[call]
}

// derive makes v a new context, which e returns.
func derive(e *Event, v *Value, parent *Context, ends ending) *Context {
	v.ctx, v.lo, v.tainted = &Context{Parent: parent, Made: e, ends: ends}, 1, false
	return v.ctx
}

// observe has the call e look at its context, which may end at this moment.
func (m *machine) observe(at site, e *Event) {
	if causes := e.Ctx.causes(); m.Cancel == nil && e.Ctx.End() == nil && len(causes) > 0 {
		if i := m.choose(at, []int{0, cancelOption, cancelOption + 1}[:len(causes)+1]); i > 0 {
			m.cancel(e, causes[i-1])
		}
	}
	e.Ended = e.Ctx.End() != nil
	at.g.mayPause = true
}

// cancel makes e the cancel of the run. It ends ctx, which is nil for a timer.
func (m *machine) cancel(e *Event, ctx *Context) {
	m.Cancel = e
	if ctx != nil {
		ctx.end, m.expired = e, ctx.ends == byDeadline
	}
	for _, g := range m.Goroutines {
		for f := g.top; f != nil; f = f.below {
			clear(f.loops) // what a loop does next matters more than what it has done
		}
	}
}

// cancelError returns the error of a step that found its context ended.
func (m *machine) cancelError(e *Event) *Value {
	v := m.fresh(errorType)
	v.Made, v.Cause, v.wraps, v.Outside = e, e, true, true
	return v
}

// Wraps reports whether errors.Is finds a cancellation in the error v.
func (v *Value) Wraps() bool { return v.wraps }
