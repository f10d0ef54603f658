// Package task implements the parts of a running function that future, stream and
// pool share: its context, its result, and the handling of a panic or a call to
// [runtime.Goexit].
package task

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/why"
)

// ErrAborted is future.ErrAborted.
var ErrAborted = errors.New("future: task aborted")

// A Context is the context of one function call. It can be aborted, and it ends
// when the call returns. Many calls never use their context, so the standard
// context that implements it is created only when needed: by the first call to
// Done or Abort, or the first call to Err that returns an error.
//
// Package context calls Done or Err before it uses Value to find a parent to
// attach to or a cause, so the standard context always exists by then.
type Context struct {
	parent context.Context

	// createStd and End each set a bit in state. Whichever is second cancels std.
	state atomic.Uint32

	mu        sync.Mutex                // held while creating std
	std       context.Context           // does not change once state has stdCreated
	stop      context.CancelCauseFunc   // cancels std, and is set with it
	abortHook atomic.Pointer[AbortHook] // from SetAbortHook; the first Abort replaces it
}

// An AbortHook tells its Owner when a [Context] is first aborted.
type AbortHook struct {
	Owner interface{ Aborted() } // called with no lock held, after the cancel

	// These are set only in the value that Abort stores in place of the hook.
	note  *why.Note
	cause error
}

func (h *AbortHook) isAborted() bool { return h != nil && h.note != nil }

var (
	// Aborted is the note of [Context.Abort].
	Aborted = &why.Note{What: "task aborted"}

	// Returned explains a Context that ended only because its call returned.
	Returned = &why.Note{What: "task returned"}

	// abortedLate is the note of an abort that found the context already done.
	abortedLate = new(why.Note)
)

const (
	stdCreated = 1 << iota
	ended
)

// Init prepares a zero Context, which is meant to be a field of a larger struct.
func (c *Context) Init(parent context.Context) { c.parent = parent }

// SetAbortHook sets c's hook. It must be called before c is shared. Unlike
// context.AfterFunc, the hook costs nothing until Abort is called, and it does not
// run when the parent ends.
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
	switch key.(type) {
	case currentKey, why.Key:
		return c
	}
	if c.state.Load()&stdCreated != 0 {
		return c.std.Value(key)
	}
	return c.parent.Value(key)
}

// IsLazy reports whether c has neither ended nor created its standard context, so that
// Err has only the parent to ask.
func (c *Context) IsLazy() bool { return c.state.Load() == 0 }

// Parent returns the context that was given to Init.
func (c *Context) Parent() context.Context { return c.parent }

// AbortNote implements [registry.Abortable].
func (c *Context) AbortNote() (*why.Note, error) {
	hook := c.abortHook.Load()
	switch {
	case !hook.isAborted() || hook.note == abortedLate:
		return nil, nil
	case hook.cause == nil:
		return hook.note, context.Canceled
	}
	return hook.note, hook.cause
}

// Explain implements [why.Source].
func (c *Context) Explain() (*why.Note, context.Context) {
	cause := context.Cause(c)
	if note, abortCause := c.AbortNote(); note != nil && await.Same(abortCause, cause) {
		return note, nil
	}
	if why.HasCause(c.parent, cause) {
		return nil, c.parent
	}
	return Returned, nil
}

// String keeps fmt from reading the fields, which would be a data race.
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

// Abort cancels c, unless the call has ended. Only the first cause is kept, and a
// nil cause means [context.Canceled].
func (c *Context) Abort(cause error) { c.AbortFor(cause, Aborted) }

// AbortHere is like Abort, and records the user's line for cancel.Why.
func (c *Context) AbortHere(cause error) {
	if c.state.Load()&ended == 0 {
		c.AbortFor(cause, Aborted.Here())
	}
}

// AbortFor is like Abort, and records note as the reason for cancel.Why.
func (c *Context) AbortFor(cause error, note *why.Note) {
	if c.state.Load()&ended != 0 {
		return
	}
	if c.standard().Err() != nil {
		note = abortedLate
	} else if registry.On() {
		note = new(*note)
		note.At = time.Now()
	}
	hook := c.abortHook.Load()
	first := !hook.isAborted() && c.abortHook.CompareAndSwap(hook, &AbortHook{note: note, cause: cause})
	c.stop(c.abortHook.Load().cause) // even if not first, so that c is done when Abort returns
	if first && hook != nil {
		hook.Owner.Aborted()
	}
}

// End ends c after the call has returned err. If the call was aborted and err only
// reports that cancellation, End returns true and an error that also matches
// [ErrAborted], [context.Canceled] and the cause. Otherwise it returns false and
// err.
func (c *Context) End(err error) (aborted bool, _ error) {
	if hook := c.abortHook.Load(); hook.isAborted() && await.IsOnlyCancellation(c.std, err) {
		aborted = true
		err = await.Combine(context.Canceled, await.AddCause(c.std, err))
		if hook.cause != nil {
			err = await.Combine(err, hook.cause) // the parent may have ended first, with another cause
		}
		err = await.Combine(ErrAborted, err)
	}
	if c.state.Or(ended)&stdCreated != 0 {
		c.stop(nil)
	}
	return aborted, err
}

type currentKey struct{}

// CallerOnly makes currentKey a [CallerKey].
func (currentKey) CallerOnly() {}

// Current returns the innermost Context that ctx derives from. It returns nil if
// there is none, or if ctx was derived from it through [Fork]. Every goroutine
// that Belay starts has its own Context or a forked one, so a pool can use Current
// to tell a job's own goroutine from those that the job started.
func Current(ctx context.Context) *Context {
	c, _ := ctx.Value(currentKey{}).(*Context)
	return c
}

// Fork returns a copy of ctx for use on other goroutines. See [Current].
func Fork(ctx context.Context) context.Context { return &Forked{ctx} }

// Forked is the result of [Fork], as a type that can be a field of a larger struct.
type Forked struct{ context.Context }

// Value implements [context.Context].
func (f *Forked) Value(key any) any {
	if key == (currentKey{}) {
		return nil
	}
	return f.Context.Value(key)
}
