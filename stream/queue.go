package stream

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ring"
)

// A Queue is a bounded first-in, first-out queue for any number of senders and
// receivers. Unlike a channel, it may be closed by anyone at any time. A sender can
// also call [Queue.Reserve] before it obtains a value, so that it never holds a value
// that it cannot send.
//
// Waiting calls are served in the order of their arrival, and before any call of Poll.
//
// Use [NewQueue] to make a Queue; the zero value is not usable. A Queue starts no
// goroutine, so closing it is needed only to tell its users that it has ended.
type Queue[T any] struct {
	// Invariants, whenever mu is free:
	//
	//  1. values.Len() + permits <= capacity.
	//  2. Senders wait only while there is no room and the queue is open.
	//  3. Receivers wait only while it is empty and has not ended.
	//
	// A call that changes the state restores 2 and 3 by completing the waiting calls.
	mu       sync.Mutex // guards the fields below
	values   ring.Buffer[T]
	capacity int
	permits  int // reserved, and not yet used or released
	closed   bool

	senders   await.WaitQueue[queueSender[T]]
	receivers await.WaitQueue[T]
	sendable  await.Signal // wakes callers of Permits().Poll
	readable  await.Signal // wakes callers of Poll
}

// A queueSender is a waiting call of Send or Reserve.
type queueSender[T any] struct {
	v        T
	reserves bool
}

// NewQueue returns an empty queue with room for capacity values. Reserved room counts
// toward the capacity. NewQueue panics if capacity is less than 1.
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
	if q.senderMustWait() {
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
	if q.senderMustWait() {
		return ErrFull
	}
	return q.send(v)
}

// Next waits for a value and takes it. It returns io.EOF once the queue is
// closed and empty, and every permit has been used or released.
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
	case q.values.Len() > 0:
		v := q.take()
		q.mu.Unlock()
		return v, nil
	case q.ended():
		q.mu.Unlock()
		return zero, io.EOF
	}
	return q.receivers.Wait(ctx, &q.mu, zero)
}

// Poll is like [Queue.Next], but does not wait, so a queue can be a case of a select
// in package sel. If no value is ready, Poll returns a channel that is closed when it
// is worth polling again. Such a call takes no value, either then or later.
func (q *Queue[T]) Poll() (T, <-chan struct{}, error) {
	var zero T
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.values.Len() > 0:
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
	return q.values.Len()
}

// Close makes all later sends and reservations return [ErrClosed], as well as those
// that are waiting. It drops nothing: the values in the queue can still be received,
// and existing permits can still be used. Close does not wait. It may be called more
// than once, and from any goroutine.
func (q *Queue[T]) Close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.senders.FailAll(ErrClosed)
	q.sendable.Notify()
	q.notifyIfEnded()
}

// The caller of each method below must hold q.mu.

func (q *Queue[T]) full() bool { return q.values.Len()+q.permits == q.capacity }

func (q *Queue[T]) ended() bool { return q.closed && q.values.Len()+q.permits == 0 }

// senderMustWait reports whether a send would have to wait. By invariant 2, a send
// that need not wait does not overtake a waiting one.
func (q *Queue[T]) senderMustWait() bool { return !q.closed && q.full() }

// send adds v unless the queue is closed. senderMustWait must be false.
func (q *Queue[T]) send(v T) error {
	if q.closed {
		return ErrClosed
	}
	q.put(v)
	return nil
}

// put hands v to a waiting receiver, or else stores it. There must be room for v.
func (q *Queue[T]) put(v T) {
	if t := q.receivers.Front(); t != nil {
		t.Value = v
		q.receivers.Serve(t, nil)
		return
	}
	q.values.Push(v)
	q.readable.Notify()
}

func (q *Queue[T]) take() T {
	v := q.values.Pop()
	q.admitSenders()
	return v
}

// admitSenders completes waiting sends and reservations while there is room. It must
// be called after each change that may have made room or emptied the queue.
func (q *Queue[T]) admitSenders() {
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
	q.notifyIfEnded()
}

func (q *Queue[T]) notifyIfEnded() {
	if q.ended() {
		q.receivers.FailAll(io.EOF)
		q.readable.Notify()
	}
}
