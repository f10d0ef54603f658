package stream

import (
	"context"
	"math"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// Map returns a stream of fn's results for the values of s, in the order of s,
// with up to workers calls of fn at once. It starts on the first pull, and then
// works ahead of its consumer, holding at most 2*workers values.
//
// fn runs under ctx, not under the context of Next, so a canceled Next neither
// loses nor repeats work. Its context also ends on Close and once its result is
// no longer needed, so a result must not depend on that context. When ctx ends,
// the stream ends at once; to let it drain, use [Until].
//
// fn's first error ends the stream, after the results that precede it. The calls
// for later values are canceled at once. An io.EOF from fn becomes
// [io.ErrUnexpectedEOF]. An error from s keeps its place among the results.
//
// A call of fn that succeeds has consumed its input. The inputs of all other
// calls go to a hook on Close: see [Stream.Close].
//
// Map panics if workers is below 1.
func Map[T, U any](ctx context.Context, s *Stream[T], workers int, fn func(context.Context, T) (U, error)) *Stream[U] {
	return newMap(ctx, "stream.Map", &mapProducer[T, U]{in: s, limit: workers, fn: fn, ordered: true})
}

// MapUnordered is [Map] with the results in the order that they finish, so that
// a slow call holds up no others. fn's first error cancels every other call, and
// follows the results that had finished by then. An error that ends s comes after
// all the results.
func MapUnordered[T, U any](ctx context.Context, s *Stream[T], workers int, fn func(context.Context, T) (U, error)) *Stream[U] {
	return newMap(ctx, "stream.MapUnordered", &mapProducer[T, U]{in: s, limit: workers, fn: fn})
}

func newMap[T, U any](ctx context.Context, call string, m *mapProducer[T, U]) *Stream[U] {
	arg.NotNil(call, "ctx", ctx == nil)
	arg.NotNil(call, "s", m.in == nil)
	arg.Positive(call, "workers", m.limit)
	arg.NotNil(call, "fn", m.fn == nil)
	m.limit = min(m.limit, math.MaxInt/2)
	m.needed.L = &m.mu
	m.failedAt = math.MaxUint64
	m.out = newStream[U](ctx, &m.in.stage)
	m.out.src = m
	return m.out
}

// A mapProducer has no dispatcher and no collector: each worker pulls a value,
// maps it and files the result, so a value changes goroutines only once.
//
// Invariants, whenever mu is free:
//
//  1. At most one worker is pulling, and it began with held below 2*limit.
//  2. Each value taken has a slot until it is delivered. The slot is in the list
//     from the pull on if ordered, and otherwise from when its worker is done
//     with it. So the list is in the order of delivery, and is complete once the
//     workers have gone.
//  3. If a pull could begin, a worker is on its way to it, or all are busy. Only
//     one is woken at a time; it wakes the next once it has a value.
//  4. A slot that will never be ready is behind a failed one, or life has ended.
type mapProducer[T, U any] struct {
	in      *Stream[T]
	out     *Stream[U]
	fn      func(context.Context, T) (U, error)
	limit   int
	ordered bool

	intake     context.Context // of the pulls; made by start
	stopIntake context.CancelFunc
	nudge      chan struct{} // of capacity 1; a stale nudge only costs another look

	mu         sync.Mutex // guards all below
	head, tail *mapSlot[T, U]
	spare      *mapSlot[T, U] // a list of empty slots
	held       int            // slots in use
	taken      uint64         // slots ever used
	failedAt   uint64         // the lowest number of a slot that failed
	inputEnd   error
	changed    await.Signal // for a consumer that polls
	parked     bool         // the consumer may be waiting for nudge

	workers []*mapWorker[T, U]
	needed  sync.Cond // for idle workers; a channel would cost an allocation or a select
	idle    int
	waking  bool
	pulling bool
	halted  bool // no more pulls, and no more calls of fn
}

type mapSlot[T, U any] struct {
	in     pulled[T] // until fn has succeeded
	out    pulled[U] // once it is ready
	number uint64
	next   *mapSlot[T, U]
}

func (m *mapProducer[T, U]) try() (pulled[U], <-chan struct{}) { return m.take(false) }

func (m *mapProducer[T, U]) pull(ctx context.Context) pulled[U] {
	for {
		r, wait := m.take(true)
		if r.ok() || await.Wait(ctx, wait) != nil || m.out.life.Err() != nil {
			return r
		}
	}
}

// take takes the result that is due. If there is none it returns a channel to
// wait on, which a caller that parks gets for no allocation.
func (m *mapProducer[T, U]) take(parks bool) (r pulled[U], wait <-chan struct{}) {
	if m.intake == nil {
		m.start()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch slot := m.head; {
	case m.out.life.Err() != nil: // the last announcement may be past
		return r, await.Closed()
	case slot != nil && slot.out.ok():
		if r = slot.out; !r.last { // a failed slot stays, for Close to find its input
			m.release()
		}
	case m.held == 0 && m.inputEnd != nil:
		return lastPull[U](m.inputEnd), nil
	case parks:
		m.parked, wait = true, m.nudge
	default:
		wait = m.changed.Chan()
	}
	m.recruit()
	return r, wait
}

// start sees to it that the end of life wakes the consumer and the idle workers.
func (m *mapProducer[T, U]) start() {
	m.intake, m.stopIntake = context.WithCancel(m.out.life)
	m.nudge = make(chan struct{}, 1)
	m.out.work.Add(1)
	context.AfterFunc(m.out.life, func() {
		defer m.out.work.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.halt()
	})
}

func (m *mapProducer[T, U]) connect(d *discards, _ func(U)) { m.in.connect(d, nil) }

func (m *mapProducer[T, U]) drain(d *discards) {
	for slot := m.head; slot != nil; slot = slot.next {
		slot.out.drop(d)
		slot.in.drop(d)
	}
	m.head, m.tail = nil, nil
	m.in.drain(d)
}

// The methods below need m.mu.

func (m *mapProducer[T, U]) announce() {
	m.changed.Notify()
	if m.parked {
		m.parked = false
		select {
		case m.nudge <- struct{}{}:
		default:
		}
	}
}

func (m *mapProducer[T, U]) halt() {
	m.halted = true
	m.stopIntake()
	m.needed.Broadcast()
	m.announce()
}

// acquire returns a slot for a result of the input.
func (m *mapProducer[T, U]) acquire() *mapSlot[T, U] {
	slot := m.spare
	if slot == nil {
		slot = new(mapSlot[T, U])
	}
	m.spare, slot.next = slot.next, nil
	slot.number = m.taken
	m.taken++
	m.held++
	if m.ordered {
		m.enlist(slot)
	}
	return slot
}

// file takes a slot back from its worker.
func (m *mapProducer[T, U]) file(slot *mapSlot[T, U]) {
	if !m.ordered {
		m.enlist(slot)
	}
	if slot == m.head {
		m.announce()
	}
}

func (m *mapProducer[T, U]) enlist(slot *mapSlot[T, U]) {
	if m.tail == nil {
		m.head = slot
	} else {
		m.tail.next = slot
	}
	m.tail = slot
}

// release frees the first slot, whose result is being delivered.
func (m *mapProducer[T, U]) release() {
	slot := m.head
	if m.head = slot.next; m.head == nil {
		m.tail = nil
	}
	*slot = mapSlot[T, U]{next: m.spare}
	m.spare = slot
	m.held--
}
