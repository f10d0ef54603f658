// Package task holds the parts of a running function that future, stream and
// pool share: its context, its result, and the ways in which it can break off.
package task

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
)

// ErrAborted is future.ErrAborted.
var ErrAborted = errors.New("future: task aborted")

// A Context is the context of one function call: it can be aborted, and it ends
// when the call does. Many calls never look at their context, so the standard
// one behind it is made only by the first Done, Abort or non-nil Err.
//
// Package context calls Done or Err before it asks Value for a parent to attach
// to or for a cause, so it always finds the standard context in place.
type Context struct {
	parent context.Context
	state  atomic.Uint32 // changed under mu
	mu     sync.Mutex

	std     context.Context         // fixed once state has made
	stop    context.CancelCauseFunc // likewise
	aborted *error                  // the first Abort's cause; guarded by mu
}

const (
	made = 1 << iota
	ended
)

// Init prepares a zero Context, which is meant to be a field of something larger.
func (c *Context) Init(parent context.Context) { c.parent = parent }

// Deadline returns the parent's deadline.
func (c *Context) Deadline() (time.Time, bool) { return c.parent.Deadline() }

// Done implements [context.Context].
func (c *Context) Done() <-chan struct{} { return c.standard().Done() }

// Err implements [context.Context].
func (c *Context) Err() error {
	if c.state.Load() == 0 && c.parent.Err() == nil {
		return nil
	}
	return c.standard().Err()
}

// Value implements [context.Context].
func (c *Context) Value(key any) any {
	switch {
	case key == currentKey{}:
		return c
	case c.state.Load()&made != 0:
		return c.std.Value(key)
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which would race.
func (c *Context) String() string { return "belay.Task" }

func (c *Context) standard() context.Context {
	if c.state.Load()&made == 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.make()
	}
	return c.std
}

// make needs c.mu.
func (c *Context) make() {
	state := c.state.Load()
	if state&made != 0 {
		return
	}
	c.std, c.stop = context.WithCancelCause(c.parent)
	if state&ended != 0 {
		c.stop(nil)
	}
	c.state.Or(made)
}

// Abort cancels c, unless the call has ended. The first cause wins, and nil
// means [context.Canceled].
func (c *Context) Abort(cause error) {
	if c.state.Load()&ended != 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load()&ended != 0 || c.aborted != nil {
		return
	}
	c.make()
	c.aborted = new(cause)
	c.stop(cause)
}

// End ends c once the call has returned err. If the call was aborted and err
// only reports that, End says so, and returns an error that also matches
// [ErrAborted], [context.Canceled] and the cause. Any other error stands.
func (c *Context) End(err error) (aborted bool, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.aborted != nil && await.Reports(c.std, err) {
		aborted = true
		err = await.Also(context.Canceled, await.Complete(c.std, err))
		if cause := *c.aborted; cause != nil {
			err = await.Also(err, cause) // the parent may have ended first, with another
		}
		err = await.Also(ErrAborted, err)
	}
	if c.state.Load()&made != 0 {
		c.stop(nil)
	}
	c.state.Or(ended)
	return aborted, err
}

type currentKey struct{}

// Current returns the innermost Context above ctx, or nil if there is none or
// [Fork] came after it. Belay gives every goroutine that it starts a Context or
// a Fork, so this is how a pool tells a job's own goroutine from its helpers.
func Current(ctx context.Context) *Context {
	c, _ := ctx.Value(currentKey{}).(*Context)
	return c
}

// Fork returns ctx, marked for use on other goroutines: see [Current].
func Fork(ctx context.Context) context.Context {
	return context.WithValue(ctx, currentKey{}, nil)
}
