package sim

import (
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/alias"
	"github.com/belay/belay/audit/internal/contract"
)

// operate carries out a call whose contract has an operation, and then calls finish.
func (m *machine) operate(at site, e *Event, finish func()) {
	var last *Value
	if len(e.Args) > 0 {
		last = e.Args[len(e.Args)-1]
	}
	switch e.Op {
	case contract.Background, contract.WithoutCancel:
		derive(e, e.Results[0], nil, never)
	case contract.WithValue:
		derive(e, e.Results[0], e.Ctx, never)
		m.escape(last)
	case contract.ContextOf:
		e.Results[0].ctx = e.Ctx
	case contract.WithCancel:
		m.withCancel(at, e, never)
	case contract.WithDeadline:
		m.withCancel(at, e, byDeadline)
	case contract.WithSignal:
		m.withCancel(at, e, byCaller)
	case contract.WithGroup:
		e.Results[0].lo, e.Results[0].Outside = 1, false
		e.Results[0].syncState().ctx = derive(e, e.Results[1], e.Ctx, never)
	case contract.Done:
		e.Results[0] = m.doneChannel(e.Ctx)
		m.Events = m.Events[:e.Index] // only a receive from it is a step
	case contract.Err:
		if !e.Ended && e.Ctx != nil && e.Ctx.Root().ends != unknown && e.Ctx.ends != unknown {
			e.Results[0] = m.zero(errorType)
		}
	case contract.Advance:
		if e.Ended {
			e.Results[0] = m.boolean(false)
		}
	case contract.AfterFunc:
		m.afterFunc(at, e)
	case contract.After, contract.Tick, contract.NewTimer, contract.NewTicker, contract.Schedule, contract.StopTimer, contract.ResetTimer:
		m.useClock(at, e)
	case contract.NewError:
		m.newError(e)
	case contract.ErrorsIs:
		m.errorsIs(e)
	case contract.Wrap:
		e.Results[0] = last
	case contract.Self:
		e.Results[0] = e.Args[0]
	case contract.Manage:
		m.manage(at, e)
	case contract.CallBack:
		m.callBack(at, e, last, func(*Value) { finish() })
		return
	case contract.Share:
		m.callBack(at, e, last, func(result *Value) {
			if len(e.Results) == 3 && len(result.items) == 2 { // Do returns what the function does
				copy(e.Results, result.items)
			}
			m.escape(result)
			finish()
		})
		return
	case contract.Register, contract.Unregister:
		m.escape(last)
	default:
		m.synchronize(at, e, finish)
		return
	}
	finish()
}

// native makes v a function that a library has returned.
func native(v *Value, body func(at site, then func(*Value))) {
	v.lo, v.Outside, v.tainted, v.fn = 1, false, false, &function{native: body}
}

func (m *machine) withCancel(at site, e *Event, ends ending) {
	ctx := derive(e, e.Results[0], e.Ctx, ends)
	ctx.Cancel = e.Results[1]
	native(ctx.Cancel, func(at site, then func(*Value)) {
		stop := m.emit(at, Stop)
		if stop.Ctx, stop.Target = ctx, ctx.Cancel; ctx.end == nil {
			ctx.end = stop
		}
		then(m.tuple())
	})
	m.note(at)
}

func (m *machine) doneChannel(ctx *Context) *Value {
	if ctx == nil {
		return m.unknown(nil)
	}
	if ctx.done == nil {
		ctx.done = m.fresh(nil)
		if ctx.done.ch = (&channel{ctx: ctx}); ctx.Made == nil {
			ctx.done.lo = 0 // it is nil if the context cannot end
		}
	}
	return ctx.done
}

func (m *machine) afterFunc(at site, e *Event) {
	fired := false
	g := m.spawn(at, e, func(at site) {
		m.communicate(&exchange{at, []Case{{m.doneChannel(e.Ctx), nil, at.pos}}, true, false, func(int, *Value, bool) {
			fired = true
			m.callBack(at, e, e.Args[1], func(*Value) {})
		}})
	})
	g.mayPause = false
	native(e.Results[0], func(_ site, then func(*Value)) {
		if !fired && e.Ctx.End() == nil {
			g.done, g.waiting = true, nil
		}
		then(m.boolean(!fired && g.done))
	})
}

func (m *machine) useClock(at site, e *Event) {
	newChannel := func(kind clock) *Value {
		v := m.fresh(nil)
		v.Made, v.ch = e, &channel{clock: kind}
		return v
	}
	switch e.Op {
	case contract.After:
		e.Results[0] = newChannel(timer)
	case contract.Tick:
		e.Results[0] = newChannel(ticker)
	case contract.NewTimer, contract.NewTicker:
		t, c := e.Results[0], newChannel(ticker)
		if e.Op == contract.NewTimer {
			c.ch.clock = timer
		}
		t.lo, t.Outside, t.syncState().clock = 1, false, c.ch
		m.store(m.variable(t, alias.Field(t.Type, 0), nil), c)
	case contract.Schedule:
		state := &channel{}
		e.Results[0].lo, e.Results[0].syncState().clock = 1, state
		g := m.spawn(at, e, func(at site) {
			m.await(at, &wait{call: e, try: func(last bool) bool {
				if last && !state.off {
					m.callBack(at, e, e.Args[1], func(*Value) {})
				}
				return last
			}})
		})
		g.Managed = true
	default:
		// Since Go 1.23, a timer is active until its value has been received.
		if state := e.Args[0].syncState().clock; state != nil {
			if len(e.Results) > 0 && state.clock == timer {
				e.Results[0] = m.boolean(!state.off)
			}
			state.off = e.Op == contract.StopTimer
		}
	}
}

// newError carries out errors.New, errors.Join and fmt.Errorf.
func (m *machine) newError(e *Event) {
	v, inner := e.Results[0], e.Args[len(e.Args)-1].items
	v.Outside, v.tainted, v.items = false, false, inner
	format := e.Args[0].literal
	wrapping := format == nil || strings.Contains(constant.StringVal(format), "%w")
	v.wraps = wrapping && slices.ContainsFunc(inner, (*Value).Wraps)
	switch {
	case e.Name != "errors.Join" || slices.ContainsFunc(inner, (*Value).NonZero):
		v.lo = 1
	case e.Args[0].exact && !slices.ContainsFunc(inner, func(err *Value) bool { return !err.IsZero() }):
		v.hi = 0
	}
	if v.Cause != nil && !v.wraps && slices.ContainsFunc(inner, func(err *Value) bool { return err.Cause != nil && err.Outside && !err.wraps }) {
		v.Outside = true // unknown code made the inner error, and may have kept the cancellation in it
	}
}

func (m *machine) errorsIs(e *Event) {
	err, target := e.Args[0], e.Args[1]
	target.lo = target.hi // nobody asks whether an error is nil in this way
	e.Results[0] = m.binary(token.EQL, err, target, types.Typ[types.Bool])
	if target.Wraps() && err.Wraps() {
		e.Results[0].lo = 1
	}
	e.Results[0].Made = e
}

// manage starts each function that is given to the call e.
func (m *machine) manage(at site, e *Event) {
	m.passArguments(e)
	for _, arg := range e.Args {
		fns := []*Value{arg}
		if arg.exact {
			fns = arg.items
		}
		for _, fn := range fns {
			if fn.fn != nil {
				m.spawn(at, e, func(at site) { m.callBack(at, e, fn, m.escape) }).Managed = true
			}
		}
	}
}
