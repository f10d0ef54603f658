package stream

import (
	"context"
	"math"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// Map returns a stream of the results of calling fn on each value of s, in the order of
// s. Up to workers calls of fn run at once. Map starts on the first pull, and then works
// ahead of its consumer, holding at most 2*workers values.
//
// fn's context is derived from ctx and not from the context of Next, so a canceled Next
// neither loses nor repeats work. fn's context is also canceled by Close, and when its
// result is not needed, so a result must remain usable after that context is done. When
// ctx is done, the stream ends at once. To let it finish its values instead, use [Until].
//
// The first error from fn ends the stream, after the results that precede it. The calls
// for later values are canceled at once. If fn returns io.EOF, the stream returns
// [io.ErrUnexpectedEOF]. An error from s is delivered in its place among the results.
//
// A call of fn that succeeds is responsible for its input. Close passes the inputs of all
// other calls to a hook: see [Stream.Close].
//
// Map panics if workers is less than 1.
func Map[T, U any](ctx context.Context, s *Stream[T], workers int, fn func(context.Context, T) (U, error)) *Stream[U] {
	return newMap(ctx, "stream.Map", &mapProducer[T, U]{in: s, limit: workers, fn: fn, ordered: true})
}

// MapUnordered is like [Map], but delivers the results in the order in which they finish,
// so that a slow call does not delay the others. The first error from fn cancels every
// other call, and is delivered after the results that had finished by then. An error that
// ends s is delivered after all the results.
func MapUnordered[T, U any](ctx context.Context, s *Stream[T], workers int, fn func(context.Context, T) (U, error)) *Stream[U] {
	return newMap(ctx, "stream.MapUnordered", &mapProducer[T, U]{in: s, limit: workers, fn: fn})
}

func newMap[T, U any](ctx context.Context, call string, m *mapProducer[T, U]) *Stream[U] {
	arg.NotNil(call, "ctx", ctx == nil)
	arg.NotNil(call, "s", m.in == nil)
	arg.Positive(call, "workers", m.limit)
	arg.NotNil(call, "fn", m.fn == nil)
	m.limit = min(m.limit, math.MaxInt/2)
	m.workAvailable.L = &m.mu
	m.failedAt = math.MaxUint64
	m.seq, _ = m.in.src.(*seqProducer[T])
	m.out = newStream[U](ctx, registry.Describe(m.fn), &m.in.stage)
	m.out.src = m
	return m.out
}

// A mapProducer implements Map and MapUnordered. It has no goroutines but its workers.
// Each worker pulls a value, calls fn and stores the result, so a value passes between
// goroutines only once.
//
// Invariants, whenever mu is not held:
//
//  1. At most one worker is pulling, and slotsInUse was less than 2*limit when it began.
//  2. Each value that was pulled has a slot until its result is delivered. If ordered,
//     the slot joins the list when the value is pulled, and otherwise when its worker is
//     done with it. So the list is in the order of delivery, and it holds every slot
//     once the workers have exited.
//  3. If a pull could begin, either a worker is about to begin it, or all workers are
//     busy. Only one worker is woken at a time. It wakes the next once it has a value.
//  4. If a slot will never be ready, it follows a failed slot, or lifetime is done.
type mapProducer[T, U any] struct {
	in      *Stream[T]
	seq     *seqProducer[T] // in's producer, if in is from FromSeq
	out     *Stream[U]
	fn      func(context.Context, T) (U, error)
	limit   int
	ordered bool

	pullCtx      context.Context // the context for pulls from in; made by start
	stopPulling  context.CancelCauseFunc
	wakeConsumer chan struct{} // has capacity 1; a stale value only causes an extra check

	mu              sync.Mutex // guards the fields below
	head, tail      *mapSlot[T, U]
	freeSlots       *mapSlot[T, U] // a list of empty slots
	slotsInUse      int            // at most 2*limit
	nextNumber      uint64         // the number of the next slot
	failedAt        uint64         // the lowest number of a slot that failed
	inputErr        error
	changed         await.Signal // wakes a consumer that polls
	consumerWaiting bool         // the consumer may be waiting on wakeConsumer

	workers       []*mapWorker[T, U]
	workAvailable sync.Cond // wakes idle workers; a channel would cost an allocation or a select
	idle          int
	waking        bool
	pulling       bool
	halted        bool // no more pulls, and no more calls of fn
}

type mapSlot[T, U any] struct {
	in     result[T] // cleared when fn succeeds
	out    result[U] // set when the slot is ready
	number uint64
	next   *mapSlot[T, U]
}

func (m *mapProducer[T, U]) try() (result[U], <-chan struct{}) { return m.take(false) }

func (m *mapProducer[T, U]) pull(ctx context.Context) result[U] {
	for {
		r, wait := m.take(true)
		if r.ok() || await.Wait(ctx, wait) != nil || m.out.lifetime.Err() != nil {
			return r
		}
	}
}

// take returns the next result if it is ready, and otherwise a channel to wait on. A
// caller that is certain to wait sets willWait, and gets a channel that is reused.
func (m *mapProducer[T, U]) take(willWait bool) (r result[U], wait <-chan struct{}) {
	if m.pullCtx == nil {
		m.start()
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch slot := m.head; {
	case m.out.lifetime.Err() != nil: // the last notification may already have been sent
		return r, await.Closed()
	case slot != nil && slot.out.ok():
		if r = slot.out; !r.final { // a failed slot stays, for Close to find its input
			m.freeHead()
		}
	case m.slotsInUse == 0 && m.inputErr != nil:
		return finalError[U](m.inputErr), nil
	case willWait:
		m.consumerWaiting, wait = true, m.wakeConsumer
	default:
		wait = m.changed.Chan()
	}
	m.wakeWorker()
	return r, wait
}

// start arranges for the consumer and the idle workers to be woken when lifetime is done.
func (m *mapProducer[T, U]) start() {
	m.pullCtx, m.stopPulling = context.WithCancelCause(&m.out.lifetime)
	m.wakeConsumer = make(chan struct{}, 1)
	m.out.goroutines.Add(1)
	context.AfterFunc(&m.out.lifetime, func() {
		defer m.out.goroutines.Done()
		m.mu.Lock()
		defer m.mu.Unlock()
		m.halt()
	})
}

func (m *mapProducer[T, U]) routeDiscards(d *discardPlan, _ func(U)) { m.in.routeDiscards(d, nil) }

func (m *mapProducer[T, U]) drain(d *discardPlan) {
	for slot := m.head; slot != nil; slot = slot.next {
		slot.out.drop(d)
		slot.in.drop(d)
	}
	m.head, m.tail = nil, nil
	m.in.drain(d)
}

// The caller of each method below must hold m.mu.

func (m *mapProducer[T, U]) notifyConsumer() {
	m.changed.Notify()
	if m.consumerWaiting {
		m.consumerWaiting = false
		select {
		case m.wakeConsumer <- struct{}{}:
		default:
		}
	}
}

func (m *mapProducer[T, U]) halt() {
	m.halted = true
	m.stopPulling(context.Cause(&m.out.lifetime)) // its end may not have reached pullCtx yet
	m.workAvailable.Broadcast()
	m.notifyConsumer()
}

// newSlot returns an empty slot for a result that was pulled from the input.
func (m *mapProducer[T, U]) newSlot() *mapSlot[T, U] {
	slot := m.freeSlots
	if slot == nil {
		slot = new(mapSlot[T, U])
	}
	m.freeSlots, slot.next = slot.next, nil
	slot.number = m.nextNumber
	m.nextNumber++
	m.slotsInUse++
	if m.ordered {
		m.appendSlot(slot)
	}
	return slot
}

// finishSlot is called when a worker is done with slot.
func (m *mapProducer[T, U]) finishSlot(slot *mapSlot[T, U]) {
	if !m.ordered {
		m.appendSlot(slot)
	}
	if slot == m.head {
		m.notifyConsumer()
	}
}

func (m *mapProducer[T, U]) appendSlot(slot *mapSlot[T, U]) {
	if m.tail == nil {
		m.head = slot
	} else {
		m.tail.next = slot
	}
	m.tail = slot
}

// freeHead frees the first slot, whose result is being delivered.
func (m *mapProducer[T, U]) freeHead() {
	slot := m.head
	if m.head = slot.next; m.head == nil {
		m.tail = nil
	}
	*slot = mapSlot[T, U]{next: m.freeSlots}
	m.freeSlots = slot
	m.slotsInUse--
}
