package future

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Future is a result to come, from a [Task] or a [Promise]. Awaiting never
// consumes it, and any number of goroutines may await it. It is a source for
// package sel. It must not be copied.
type Future[T any] task.Cell[T]

func (f *Future[T]) cell() *task.Cell[T] { return (*task.Cell[T])(f) }

// Await waits for the result and returns it.
//
// # Cancel safety
//
// A canceled Await leaves the work alone and has received nothing. A later
// Await gets the result. To tell the work's error from the wait's, call
// [Future.Poll].
func (f *Future[T]) Await(ctx context.Context) (v T, err error) {
	// Yielding once before parking would halve the cost of awaiting a task that
	// is quick, but on busy processors it would queue the caller behind all the
	// goroutines that compute.
	err = await.Check(ctx)
	if done := f.cell().Done(); err == nil && !done.IsSet() {
		err = await.Wait(ctx, done.Chan())
	}
	if err == nil {
		v, _, err = f.cell().Poll()
	}
	return v, err
}

// Done returns a channel that is closed once there is a result. Waiting on it
// does not count as receiving that result.
func (f *Future[T]) Done() <-chan struct{} { return f.cell().Done().Chan() }

// Poll never blocks. It receives the result and returns a nil channel, or, if
// there is none yet, returns the channel of [Future.Done]. Its error is always
// the work's.
func (f *Future[T]) Poll() (T, <-chan struct{}, error) { return f.cell().Poll() }

// Exhausted tells whether the result has been received, by anyone. From then on
// f only repeats itself, which is how sel.Loop knows to retire it.
func (f *Future[T]) Exhausted() bool { return f.cell().Received() }

// A Promise is a [Future] that is settled by hand, once. Give waiters only its
// Future field. It has no discard hook: a value that needs cleanup must be
// awaited by somebody.
type Promise[T any] struct{ Future[T] }

// NewPromise returns an unsettled promise, as is the zero value.
func NewPromise[T any]() *Promise[T] { return new(Promise[T]) }

// Resolve settles p with v. It returns false if p was already settled, and then
// the caller still owns v.
func (p *Promise[T]) Resolve(v T) bool { return p.cell().Settle(v, nil) }

// Reject settles p with err, which must not be nil. It returns false if p was
// already settled.
func (p *Promise[T]) Reject(err error) bool {
	arg.NotNil("future.Promise.Reject", "err", err == nil)
	var zero T
	return p.cell().Settle(zero, err)
}
