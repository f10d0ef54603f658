package future

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Future is the result of a [Task] or a [Promise], which may not be available
// yet. Awaiting it does not consume it, and any number of goroutines may await it.
// It can be used as a source in package sel. It must not be copied.
type Future[T any] task.Cell[T]

func (f *Future[T]) cell() *task.Cell[T] { return (*task.Cell[T])(f) }

// Await waits for the result and returns it.
//
// # Cancel safety
//
// A canceled Await does not affect the work and does not receive the result, so a
// later Await can. To find out whether an error came from the work or from the
// wait, call [Future.Poll].
func (f *Future[T]) Await(ctx context.Context) (v T, err error) {
	// Calling runtime.Gosched before blocking would halve the cost of awaiting a quick
	// task. But when the processors are busy, it would make the caller wait behind
	// every goroutine that is computing.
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

// Poll receives the result without blocking, and returns it with a nil channel. If
// there is no result yet, it returns the same channel as [Future.Done]. An error
// from Poll always describes the work, never a wait.
func (f *Future[T]) Poll() (T, <-chan struct{}, error) { return f.cell().Poll() }

// Exhausted reports whether any caller has received the result. After that f has
// nothing new to deliver, so sel.Loop stops selecting on it.
func (f *Future[T]) Exhausted() bool { return f.cell().Received() }

// A Promise is a [Future] that is settled once, by a call to Resolve or Reject.
// Give only its Future field to the code that waits for it. It has no discard
// hook, so a value that needs cleanup must be awaited.
type Promise[T any] struct{ Future[T] }

// NewPromise returns an unsettled promise. The zero value is also an unsettled
// promise.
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
