package await

import (
	"context"
	"sync"

	"github.com/belay/belay/internal/list"
)

// A WaitQueue is a first-in, first-out queue of waiting goroutines. It wakes them one at
// a time, whereas a [Signal] wakes them all. It is guarded by the lock of the value
// that contains it. The zero value is an empty queue.
//
// The goroutine that serves a waiter does the waiter's work for it, while holding
// the lock, and leaves the outcome in its Waiter. So a wait either takes
// effect or is canceled, never both and never neither, as rule 2 requires.
type WaitQueue[T any] struct {
	waiters list.List[Waiter[T]]
}

// A Waiter is one goroutine's place in a [WaitQueue].
type Waiter[T any] struct {
	Value T // the argument of Wait, and later its result

	err   error
	ready chan struct{}
	link  list.Link[Waiter[T]]
}

// Wait joins the queue with v, unlocks mu, which the caller must hold, and blocks.
// It returns the Waiter's value and the error given to Serve. If ctx ends while it
// is still in the queue, it returns v and [Err]. It returns with mu unlocked.
func (q *WaitQueue[T]) Wait(ctx context.Context, mu *sync.Mutex, v T) (T, error) {
	w := &Waiter[T]{Value: v, ready: make(chan struct{})}
	q.waiters.PushBack(&w.link, w)
	mu.Unlock()

	if err := Wait(ctx, w.ready); err != nil {
		mu.Lock()
		defer mu.Unlock()
		if w.link.InList() { // it has not been served
			q.waiters.Remove(&w.link)
			return v, err
		}
	}
	return w.Value, w.err
}

// Front returns the Waiter that has waited longest, or nil if the queue is empty.
func (q *WaitQueue[T]) Front() *Waiter[T] { return q.waiters.Front() }

// Serve removes w from the queue, and makes its Wait return w.Value and err.
func (q *WaitQueue[T]) Serve(w *Waiter[T], err error) {
	q.waiters.Remove(&w.link)
	w.err = err
	close(w.ready)
}

// FailAll serves every waiter with err.
func (q *WaitQueue[T]) FailAll(err error) {
	for w := q.Front(); w != nil; w = q.Front() {
		q.Serve(w, err)
	}
}
