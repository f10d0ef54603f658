package task

import (
	"context"
	"time"
)

// A CallerKey is a context key whose value describes one call in progress, such as
// the pool job that makes it. A [SharedContext] hides such values.
type CallerKey interface {
	// CallerOnly marks the type. It is never called.
	CallerOnly()
}

// A SharedContext is the parent context of work that one caller starts on behalf
// of several. It has that caller's values, except those under a [CallerKey]. It
// has no deadline and is never canceled.
type SharedContext struct{ caller context.Context }

// Init prepares a zero SharedContext, which is meant to be a field of a larger
// struct.
func (c *SharedContext) Init(caller context.Context) { c.caller = caller }

// Deadline reports that there is no deadline.
func (*SharedContext) Deadline() (time.Time, bool) { return time.Time{}, false }

// Done returns nil.
func (*SharedContext) Done() <-chan struct{} { return nil }

// Err returns nil.
func (*SharedContext) Err() error { return nil }

// Value implements [context.Context].
func (c *SharedContext) Value(key any) any {
	if _, ok := key.(CallerKey); ok {
		return nil
	}
	return c.caller.Value(key)
}
