package sim

import (
	"go/types"
	"slices"

	"github.com/belay/belay/audit/internal/contract"
)

// A channel is the state of a channel value.
type channel struct {
	size   *Value   // nil if it was made outside
	buffer []*Event // the sends whose values it holds
	closed *Event
	ctx    *Context // it is the Done channel of ctx
	clock  clock
	off    bool // its timer has fired or been stopped
}

type clock uint8

const (
	noClock clock = iota
	timer
	ticker
)

// IsTimer reports whether v is the channel of a timer or a ticker.
func (v *Value) IsTimer() bool { return v.ch != nil && v.ch.clock != noClock }

// Buffered reports whether the channel v is known to have a buffer.
func (v *Value) Buffered() bool { return v.ch != nil && v.ch.size != nil && v.ch.size.NonZero() }

// channelOf returns the state of the channel v.
func (m *machine) channelOf(v *Value) *channel {
	if v.ch != nil {
		return v.ch
	}
	v.ch = &channel{}
	switch {
	case v.Field != nil && contract.Name(v.Field) == "time.C" && contract.TypeName(v.Owner.Owner.typeOrNil()) == "time.Timer":
		v.ch.clock = timer
	case contract.TypeName(elem(v.Type)) == "time.Time":
		v.ch.clock = ticker
	case m.comesFrom(v, contract.Done):
		v.ch.ctx = &Context{Value: v, ends: byCaller}
	}
	return v.ch
}

func (v *Value) typeOrNil() types.Type {
	if v == nil {
		return nil
	}
	return v.Type
}

// An exchange is a channel operation or a select that has not happened yet.
type exchange struct {
	at       site
	cases    []Case
	blocking bool
	wantsOK  bool // the code can tell a closed channel from a value
	then     func(index int, v *Value, ok bool)
}

// The ways in which an exchange can go. An option is one of these, plus
// waysPerCase times the index of a case.
const (
	wayReady   = iota // with what the run knows
	wayOutside        // with a timer, or with code that is not followed
	wayClosed         // the same, which closed the channel
	wayCancel         // the context is canceled, or the timer wins
	wayExpire         // the context's deadline passes
	waysPerCase

	optionDefault = -1
	optionWait    = -2
)

// communicate carries out x, now or when it becomes possible.
func (m *machine) communicate(x *exchange) {
	w := &wait{exchange: x, undecided: true}
	w.try = func(last bool) bool {
		ask := w.undecided || last
		w.undecided = false
		return m.tryExchange(x, ask, last)
	}
	m.await(x.at, w)
}

// tryExchange reports whether x has happened. Unless ask is set, it happens
// only if it is certain to. last says that no other goroutine can run.
func (m *machine) tryExchange(x *exchange, ask, last bool) bool {
	var ready, possible, cancels []int
	for i, c := range x.cases {
		ch, option := m.channelOf(c.Chan), i*waysPerCase
		switch {
		case c.Chan.IsZero() || ch.off:
		case ch.ctx.End() != nil:
			ready = slices.Insert(ready, 0, option)
		case ch.ctx != nil:
			for j := range ch.ctx.causes() {
				cancels = append(cancels, cancelOption+option+wayCancel+j)
			}
		case m.isReady(c):
			ready = append(ready, option)
		case ch.clock == timer && m.Cancel == nil && x.blocking && slices.ContainsFunc(x.cases, func(c Case) bool {
			return m.channelOf(c.Chan).ctx == nil && c.Chan.ch.clock == noClock
		}):
			cancels = append(cancels, cancelOption+option+wayCancel)
			if x.at.g != m.Main() && x.at.frame.shape.loops[x.at.instr.Block().Index] != nil { // it may only pace the loop
				possible = append(possible, option+wayOutside)
			}
		case c.Chan.Shared() || ch.clock != noClock:
			if possible = append(possible, option+wayOutside); c.Sent == nil && x.wantsOK && ch.clock == noClock {
				possible = append(possible, option+wayClosed)
			}
		}
	}
	if m.Cancel != nil {
		cancels = nil
	}
	others := !last && m.othersCanRun(x.at.g)
	var options []int
	switch {
	case len(ready) > 0 && m.Cancel != nil:
		options = ready
	case len(ready) > 0:
		options = slices.Concat(ready, possible)
	case !x.blocking:
		options = append([]int{optionDefault}, possible...)
	case !ask, others && m.Cancel != nil: // what looks like a wait for outside code may be a join
		return false
	case len(possible) == 0 || others && x.at.g != m.Main():
		options = append([]int{optionWait}, possible...)
	case others:
		options = slices.Concat(possible, []int{optionWait})
	default:
		options = possible
	}
	options = append(options, cancels...)
	option := options[m.choose(x.at, options)]
	switch option {
	case optionWait:
		return false
	case optionDefault:
		m.emit(x.at, Default).Cases = x.cases
		x.at.g.mayPause = true
		x.then(-1, nil, false)
	default:
		option %= cancelOption
		m.perform(x, option/waysPerCase, option%waysPerCase)
	}
	return true
}

// isReady reports whether the goroutines of the run let c happen now.
func (m *machine) isReady(c Case) bool {
	ch := c.Chan.ch
	if partner, _ := m.partner(c); partner != nil || ch.closed != nil {
		return true
	}
	if c.Sent == nil {
		return len(ch.buffer) > 0
	}
	return ch.size != nil && int64(len(ch.buffer)) < ch.size.hi
}

// partner returns a waiting exchange that has the other side of c, and the index of that case.
func (m *machine) partner(c Case) (*exchange, int) {
	for _, g := range m.Goroutines {
		if g.waiting == nil || g.waiting.exchange == nil || g == m.current {
			continue
		}
		for i, other := range g.waiting.exchange.cases {
			if other.Chan == c.Chan && (other.Sent == nil) != (c.Sent == nil) {
				return g.waiting.exchange, i
			}
		}
	}
	return nil, 0
}

// record adds the event for case i of x.
func (m *machine) record(x *exchange, i int) *Event {
	c := x.cases[i]
	e := m.emit(x.at, Receive, c.Chan)
	if c.Sent != nil {
		e.Kind, e.Args = Send, []*Value{c.Chan, c.Sent}
	}
	e.Cases, e.Ctx, e.pos = x.cases, c.Chan.ch.ctx, c.Pos
	x.at.g.waiting, x.at.g.mayPause = nil, true
	return e
}

// perform carries out case i of x in the given way.
func (m *machine) perform(x *exchange, i, way int) {
	c, ch := x.cases[i], x.cases[i].Chan.ch
	e := m.record(x, i)
	other, j := m.partner(c)
	switch {
	case ch.ctx != nil:
		if way >= wayCancel {
			m.cancel(e, ch.ctx.causes()[way-wayCancel])
		}
		e.Ended = true
		x.then(i, m.zero(elem(c.Chan.Type)), false)
	case c.Sent != nil && ch.closed != nil:
		e.Peer, m.over = ch.closed, true // a panic
	case c.Sent != nil:
		if c.Chan.Shared() {
			m.escape(c.Sent)
		}
		if other != nil && len(ch.buffer) == 0 {
			deliver(other, j, m.record(other, j), e)
		} else if way == wayReady {
			ch.buffer = append(ch.buffer, e)
		}
		x.then(i, nil, false)
	case len(ch.buffer) > 0:
		sent := ch.buffer[0]
		ch.buffer = ch.buffer[1:]
		deliver(x, i, e, sent)
	case ch.closed != nil || way == wayClosed:
		e.Peer = ch.closed
		x.then(i, m.zero(elem(c.Chan.Type)), false)
	case other != nil:
		deliver(x, i, e, m.record(other, j))
		other.then(j, nil, false)
	default:
		if ch.off = ch.clock == timer && !c.Chan.Given(); way == wayCancel {
			m.cancel(e, nil)
		}
		v := m.unknown(elem(c.Chan.Type))
		v.Made, e.Results = e, []*Value{v}
		m.note(x.at)
		x.then(i, v, true)
	}
}

// deliver gives the value of a send to case i of x, whose event is receive.
func deliver(x *exchange, i int, receive, send *Event) {
	receive.Peer, send.Peer, receive.Results = send, receive, send.Args[1:]
	x.then(i, send.Args[1], true)
}

func (m *machine) close(at site, v *Value) {
	ch := m.channelOf(v)
	if ch.closed != nil || v.IsZero() {
		m.over = true // a panic
		return
	}
	ch.closed = m.emit(at, Close, v)
}

// Panics reports whether e is a send on a closed channel.
func (e *Event) Panics() bool { return e.Kind == Send && e.Peer != nil && e.Peer.Kind == Close }
