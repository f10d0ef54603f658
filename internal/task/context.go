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

	// Of make and End, the second to set its bit cancels std.
	state atomic.Uint32

	mu        sync.Mutex                // held to make std
	std       context.Context           // fixed once state has made
	stop      context.CancelCauseFunc   // likewise
	abortHook atomic.Pointer[AbortHook] // from Watch, until the first Abort puts a tripped one
}

// A Tripwire tells its Owner of the first Abort of a [Context].
type AbortHook struct {
	Owner interface{ Aborted() } // called with no lock held, after the cancel

	aborted bool
	cause   error
}

func (h *AbortHook) isAborted() bool { return h != nil && h.aborted }

const (
	stdCreated = 1 << iota
	ended
)

// Init prepares a zero Context, which is meant to be a field of something larger.
func (c *Context) Init(parent context.Context) { c.parent = parent }

// Watch sets c's tripwire, before c is shared. Unlike context.AfterFunc it costs
// nothing until the Abort, and it does not hear of the parent's end.
func (c *Context) SetAbortHook(h *AbortHook) { c.abortHook.Store(h) }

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
	case c.state.Load()&stdCreated != 0:
		return c.std.Value(key)
	}
	return c.parent.Value(key)
}

// String keeps fmt from reading the fields, which would race.
func (c *Context) String() string { return "belay.Task" }

func (c *Context) standard() context.Context {
	if c.state.Load()&stdCreated == 0 {
		c.createStd()
	}
	return c.std
}

func (c *Context) createStd() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.Load()&stdCreated != 0 {
		return
	}
	c.std, c.stop = context.WithCancelCause(c.parent)
	if !c.state.CompareAndSwap(0, stdCreated) {
		c.stop(nil)
		c.state.Or(stdCreated)
	}
}

// Abort cancels c, unless the call has ended. The first cause wins, and nil
// means [context.Canceled].
func (c *Context) Abort(cause error) {
	if c.state.Load()&ended != 0 {
		return
	}
	c.standard()
	hook := c.abortHook.Load()
	first := !hook.isAborted() && c.abortHook.CompareAndSwap(hook, &AbortHook{aborted: true, cause: cause})
	c.stop(c.abortHook.Load().cause) // even if not first, so that c has ended on return
	if first && hook != nil {
		hook.Owner.Aborted()
	}
}

// End ends c once the call has returned err. If the call was aborted and err
// only reports that, End says so, and returns an error that also matches
// [ErrAborted], [context.Canceled] and the cause. Any other error stands.
func (c *Context) End(err error) (aborted bool, _ error) {
	if hook := c.abortHook.Load(); hook.isAborted() && await.IsOnlyCancellation(c.std, err) {
		aborted = true
		err = await.Combine(context.Canceled, await.AddCause(c.std, err))
		if hook.cause != nil {
			err = await.Combine(err, hook.cause) // the parent may have ended first, with another
		}
		err = await.Combine(ErrAborted, err)
	}
	if c.state.Or(ended)&stdCreated != 0 {
		c.stop(nil)
	}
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
