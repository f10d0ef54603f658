package stream

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Queue is a bounded first-in, first-out queue for any number of senders and
// receivers. Unlike a channel, anyone may close it at any time, and a sender can
// [Queue.Reserve] room before it takes on a value, so that it never holds one
// with nowhere to go.
//
// Calls that wait are served in the order that they came, and before any poll.
//
// A Queue comes from [NewQueue]; the zero value is not usable. It starts no
// goroutine, and needs closing only to tell its users that it has ended.
type Queue[T any] struct {
	// Invariants, whenever mu is free:
	//
	//  1. values.len + permits <= capacity.
	//  2. Senders wait only while there is no room and the queue is open.
	//  3. Receivers wait only while it is empty and has not ended.
	//
	// Whoever changes the state restores 2 and 3 by doing the waiters' work.
	mu       sync.Mutex // guards all below
	values   queueRing[T]
	capacity int
	permits  int // that are out
	closed   bool

	senders   await.Line[queueSender[T]]
	receivers await.Line[T]
	sendable  await.Signal // for those who poll
	readable  await.Signal // likewise
}

// A queueSender waits to send v, or to reserve.
type queueSender[T any] struct {
	v        T
	reserves bool
}

// NewQueue returns an empty queue with room for capacity values, reserved ones
// included. It panics if capacity is below 1.
func NewQueue[T any](capacity int) *Queue[T] {
	arg.Positive("stream.NewQueue", "capacity", capacity)
	return &Queue[T]{capacity: capacity}
}

// Send waits for room and adds v. It returns [ErrClosed] if the queue is closed
// before then.
//
// # Cancel safety
//
// If Send returns an error, v was not sent and the caller still owns it. If it
// returns nil, v was sent, even if ctx ended meanwhile.
func (q *Queue[T]) Send(ctx context.Context, v T) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	q.mu.Lock()
	if q.congested() {
		_, err := q.senders.Wait(ctx, &q.mu, queueSender[T]{v: v})
		return err
	}
	err := q.send(v)
	q.mu.Unlock()
	return err
}

// TrySend adds v if there is room. Otherwise it returns [ErrFull], or [ErrClosed]
// after Close, and the caller still owns v.
func (q *Queue[T]) TrySend(v T) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.congested() {
		return ErrFull
	}
	return q.send(v)
}

// Next waits for a value and takes it. It returns io.EOF once the queue is
// closed and empty, with no permit out.
//
// # Cancel safety
//
// A canceled Next takes nothing. If it took a value it returns it, even if ctx
// ended meanwhile.
func (q *Queue[T]) Next(ctx context.Context) (T, error) {
	var zero T
	if err := await.Check(ctx); err != nil {
		return zero, err
	}
	q.mu.Lock()
	switch {
	case q.values.len > 0:
		v := q.take()
		q.mu.Unlock()
		return v, nil
	case q.ended():
		q.mu.Unlock()
		return zero, io.EOF
	}
	return q.receivers.Wait(ctx, &q.mu, zero)
}

// Poll is [Queue.Next] without the wait, which makes a queue a source for package
// sel. With nothing to give, it takes nothing, now or later, and returns a
// channel that is closed when it is worth polling again.
func (q *Queue[T]) Poll() (T, <-chan struct{}, error) {
	var zero T
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.values.len > 0:
		return q.take(), nil, nil
	case q.ended():
		return zero, nil, io.EOF
	}
	return zero, q.readable.Chan(), nil
}

// Len returns the number of values in the queue. Permits do not count.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.values.len
}

// Close refuses further sends and reservations, waiting ones too, with
// [ErrClosed]. It drops nothing: the values in the queue can still be received,
// and a permit that is out can still be used. Close does not wait, and may be
// called twice and from any goroutine.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.senders.Dismiss(ErrClosed)
	q.sendable.Notify()
	q.announceEnd()
}

// The methods below need q.mu.

func (q *Queue[T]) full() bool { return q.values.len+q.permits == q.capacity }

func (q *Queue[T]) ended() bool { return q.closed && q.values.len+q.permits == 0 }

// congested tells whether a sender would have to wait. By invariant 2, one who
// need not overtakes nobody.
func (q *Queue[T]) congested() bool { return !q.closed && q.full() }

// send needs a queue that is not congested.
func (q *Queue[T]) send(v T) error {
	if q.closed {
		return ErrClosed
	}
	q.put(v)
	return nil
}

// put needs room for v, and leaves that room free if a receiver was waiting.
func (q *Queue[T]) put(v T) {
	if t := q.receivers.Front(); t != nil {
		t.Value = v
		q.receivers.Serve(t, nil)
		return
	}
	q.values.push(v)
	q.readable.Notify()
}

func (q *Queue[T]) take() T {
	v := q.values.pop()
	q.offerRoom()
	return v
}

// offerRoom follows each change that may have made room or emptied the queue.
func (q *Queue[T]) offerRoom() {
	for t := q.senders.Front(); t != nil && !q.full(); t = q.senders.Front() {
		if t.Value.reserves {
			q.permits++
		} else {
			q.put(t.Value.v)
		}
		q.senders.Serve(t, nil)
	}
	if !q.full() {
		q.sendable.Notify()
	}
	q.announceEnd()
}

func (q *Queue[T]) announceEnd() {
	if q.ended() {
		q.receivers.Dismiss(io.EOF)
		q.readable.Notify()
	}
}
