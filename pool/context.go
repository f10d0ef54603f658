package pool

import (
	"context"
	"sync/atomic"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A jobContext is the context passed to a job's function. The function may keep it
// indefinitely, so it refers to the job only until the function returns.
type jobContext struct {
	task.Context
	pool   *Pool
	client *string // never nil

	// activeJob is the job while its function is running and is not inside Blocking,
	// and nil otherwise. It stays set during Yield, so that ErrNested does not depend
	// on timing.
	activeJob atomic.Pointer[job]

	inheritedClient bool        // client came from the parent context
	canceledByClose atomic.Bool // the first Abort came from Pool.Close, not from Task.Abort
}

type clientKey struct{}

// jobKey is the context key of the innermost jobContext of a pool, or of any pool
// if the field is nil.
type jobKey struct{ pool *Pool }

// CallerOnly makes jobKey a [task.CallerKey], so that work shared by several
// callers does not count as part of the first one's job.
func (jobKey) CallerOnly() {}

// defaultClient is the client of a job whose context names none.
var defaultClient string

// WithClient returns a context whose jobs belong to the client named key. Clients
// take turns, and each client's jobs start in the order in which they arrived.
// Jobs with no client belong to the client "". Jobs started by a job inherit its
// client.
//
// A pool stores nothing for a client that has no jobs in it, so there can be any
// number of keys.
func WithClient(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, clientKey{}, &key)
}

func (c *jobContext) init(parent context.Context, p *Pool) {
	c.Init(parent)
	c.pool, c.client = p, &defaultClient
	if key, ok := parent.Value(clientKey{}).(*string); ok {
		c.client, c.inheritedClient = key, true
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

// close cancels c for [Pool.Close], unless it is already done. note is the reason
// that cancel.Why gives.
func (c *jobContext) close(note *why.Note) {
	if c.Err() == nil {
		c.canceledByClose.Store(true)
		c.AbortFor(ErrClosed, note)
	}
}

// end ends c, and returns the error that the job's caller should get for err.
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

// isNested reports whether the context of j's caller derives from a job that holds
// a slot of the same pool.
func (j *job) isNested() bool {
	if !j.ctx.inheritedClient { // every jobContext has a client, so there is none to find
		return false
	}
	c, ok := j.caller.Value(jobKey{j.ctx.pool}).(*jobContext)
	return ok && c.activeJob.Load() != nil
}

// slotHolder returns the job whose slot the caller may release, or nil.
func slotHolder(ctx context.Context) *job {
	if c, ok := ctx.Value(jobKey{}).(*jobContext); ok && task.Current(ctx) == &c.Context {
		return c.activeJob.Load()
	}
	return nil
}
