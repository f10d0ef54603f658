package why

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Context is the result of [context.WithCancelCause], together with the reason for
// which it was canceled.
type Context struct {
	context.Context // the standard context

	stop context.CancelCauseFunc
	mu   sync.Mutex // held while canceling, so that the note and the cause come from one call
	note atomic.Pointer[Note]
}

// Init prepares a zero Context, which is meant to be a field of a larger struct.
func (c *Context) Init(parent context.Context) { c.Context, c.stop = context.WithCancelCause(parent) }

// Cancel ends c with cause, and records note as the reason. A nil cause means
// [context.Canceled]. If c has already ended, Cancel changes nothing.
func (c *Context) Cancel(cause error, note *Note) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.Err() == nil {
		c.note.Store(note)
	}
	c.stop(cause)
}

// CancelHere is like Cancel, and adds the user's line to the note, as [Note.Here] does.
func (c *Context) CancelHere(cause error, note *Note) {
	if c.Err() == nil {
		note = note.Here()
	}
	c.Cancel(cause, note)
}

// Value implements [context.Context].
func (c *Context) Value(key any) any {
	if key == (Key{}) {
		return c
	}
	return c.Context.Value(key)
}

// Explain implements [Source].
func (c *Context) Explain() (*Note, context.Context) { return c.note.Load(), c.Context }

// String keeps fmt from reading the fields, which would be a data race.
func (c *Context) String() string { return "belay.Context" }

// WithTimeout is like [context.WithTimeout], but [Of] can tell that the timeout ended the
// context. The cancel function is to be called when the limited call has returned.
func WithTimeout(parent context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithTimeout(parent, d)
	return &timeoutContext{Context: ctx, parent: parent, d: d}, stop
}

type timeoutContext struct {
	context.Context
	parent context.Context
	d      time.Duration
}

var callReturned = &Note{What: "call returned"}

func (c *timeoutContext) Value(key any) any {
	if key == (Key{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *timeoutContext) Explain() (*Note, context.Context) {
	own, _ := c.Deadline()
	inherited, ok := c.parent.Deadline()
	expired := c.Err() == context.DeadlineExceeded //nolint:errorlint // Err never wraps.
	switch {
	case expired && (!ok || own.Before(inherited)):
		return &Note{What: "timeout of " + c.d.String()}, nil
	case expired || HasCause(c.parent, context.Cause(c)):
		return nil, c.parent
	}
	return callReturned, nil
}
