package pool

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A job is the part of a Do or Submit that does not depend on the result's type.
// It is also the context that the function gets.
type job struct {
	task.Context
	pool   *Pool
	client string
	work   work

	// busy is true while the function is under way and not inside Blocking. It
	// stays true across a Yield, so that ErrNested does not depend on timing.
	busy atomic.Bool

	// The pool's mu guards the rest.
	state    state
	detached bool          // from Submit: no caller watches the context for it
	inPool   link[job]     // in byAge, running or paused
	inLane   link[job]     // in door, queue or returning
	lane     *lane         // that inLane is in
	queuedAt time.Duration // on the pool's clock
	unwatch  func() bool   // of a detached job in the queue
	worker   *worker       // from its first slot to its end; the job's goroutine reads it freely

	// wake is made, before the caller releases mu, if that caller has to wait:
	// for a Submit until it leaves the door, for a Do until it has a result.
	wake chan struct{}
}

// work is the part of a job that knows the result's type.
type work interface {
	// call runs the function and keeps its value.
	call() error
	// caught takes a panic to pass on, if a caller is certain to be waiting.
	caught(recovered any) bool
	// settle hands over the result. It runs user code only if err is nil.
	settle(err error)
}

type state uint8

const (
	outside state = iota // not accepted: not yet, or never
	atDoor
	queued
	running
	paused
	over // accepted, and settled or about to be
)

func (j *job) init(ctx context.Context, p *Pool, w work) {
	j.Init(ctx)
	j.pool, j.work = p, w
	if key, ok := ctx.Value(clientKey{}).(*string); ok {
		j.client = *key
	}
}

// jobKey finds the innermost job of a pool, or of any pool if that is nil.
type jobKey struct{ pool *Pool }

// Value implements [context.Context].
func (j *job) Value(key any) any {
	switch key := key.(type) {
	case jobKey:
		if key.pool == nil || key.pool == j.pool {
			return j
		}
	case clientKey:
		return &j.client
	}
	return j.Context.Value(key)
}

// end ends j's context, and returns err as the caller is to see it.
func (j *job) end(err error) error {
	if err != nil {
		err = await.Complete(j, err)
		// Close cancels through Abort, but only a task's own Abort gives ErrAborted.
		if context.Cause(j) == ErrClosed { //nolint:errorlint // the very value that Close passes
			_, _ = j.End(nil)
			return err
		}
	}
	_, err = j.End(err)
	return err
}

// nested tells whether ctx is under a job that holds a slot of p.
func (p *Pool) nested(ctx context.Context) bool {
	j, ok := ctx.Value(jobKey{p}).(*job)
	return ok && j.busy.Load()
}

// holder returns the job whose slot the caller may give up, or nil.
func holder(ctx context.Context) *job {
	j, ok := ctx.Value(jobKey{}).(*job)
	if ok && task.Current(ctx) == &j.Context && j.busy.Load() {
		return j
	}
	return nil
}
