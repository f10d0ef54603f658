package pool

import (
	"context"
	"sync/atomic"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A jobContext is the context that a job's function gets. The function may keep
// it for good, so it leads to the job only while the function is under way.
type jobContext struct {
	task.Context
	pool   *Pool
	client *string // never nil

	// busy is the job while its function is under way and not inside Blocking. It
	// stays set across a Yield, so that ErrNested does not depend on timing.
	activeJob atomic.Pointer[job]

	canceledByClose atomic.Bool // the first Abort is Close's, not the task's own
}

type clientKey struct{}

// jobKey finds the innermost jobContext of a pool, or of any pool if that is nil.
type jobKey struct{ pool *Pool }

// CallerOnly makes jobKey a [task.CallerKey], so that work shared by several
// callers does not count as part of the first one's job.
func (jobKey) CallerOnly() {}

// anonymous is the client of a job that has none.
var defaultClient string

// WithClient returns a context whose jobs belong to the client named key. Clients
// take turns, and each one's jobs start in the order they came. Jobs with no
// client belong to the client "", and a job's own jobs inherit its client.
//
// A pool keeps nothing of a client that has no job in it, so keys may be many.
func WithClient(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, clientKey{}, &key)
}

func (c *jobContext) init(parent context.Context, p *Pool) {
	c.Init(parent)
	c.pool, c.client = p, &defaultClient
	if key, ok := parent.Value(clientKey{}).(*string); ok {
		c.client = key
	}
}

// Value implements [context.Context].
func (c *jobContext) Value(key any) any {
	switch key := key.(type) {
	case jobKey:
		if key.pool == nil || key.pool == c.pool {
			return c
		}
	case clientKey:
		return c.client
	}
	return c.Context.Value(key)
}

// close cancels c for [Pool.Close], unless something else came first.
func (c *jobContext) close() {
	if c.Err() == nil {
		c.canceledByClose.Store(true)
		c.Abort(ErrClosed)
	}
}

// end ends c, and returns err as the caller is to see it.
func (c *jobContext) end(err error) error {
	if err != nil {
		err = await.AddCause(c, err)
		if c.canceledByClose.Load() { // only a task's own Abort gives ErrAborted
			_, _ = c.End(nil)
			return err
		}
	}
	_, err = c.End(err)
	return err
}

// nested tells whether ctx is under a job that holds a slot of p.
func (p *Pool) isNested(ctx context.Context) bool {
	c, ok := ctx.Value(jobKey{p}).(*jobContext)
	return ok && c.activeJob.Load() != nil
}

// holder returns the job whose slot the caller may give up, or nil.
func slotHolder(ctx context.Context) *job {
	if c, ok := ctx.Value(jobKey{}).(*jobContext); ok && task.Current(ctx) == &c.Context {
		return c.activeJob.Load()
	}
	return nil
}
