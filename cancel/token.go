package cancel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/why"
)

// A Token is a context that its holder can cancel. Standard contexts derived from
// it need no goroutine.
//
// Create one with [NewToken]; the zero value is not usable. It is safe for
// concurrent use. A token's parent keeps it in memory until one of the two is
// canceled, so cancel a token that is no longer needed.
type Token struct {
	ctx *why.Context // a pointer, so that a copy of a Token is the same token
}

var tokenCanceled = &why.Note{What: "token canceled"}

// NewToken returns a token that has parent's values and deadline, and ends when
// parent does or when it is canceled.
func NewToken(parent context.Context) *Token {
	arg.NotNil("cancel.NewToken", "parent", parent == nil)
	t := new(struct { // one allocation for both
		Token
		own why.Context
	})
	t.own.Init(parent)
	t.ctx = &t.own
	return &t.Token
}

// Cancel ends t and every context derived from it. It does not wait for the work
// that uses them. Only the first cause is kept, and a nil cause means
// [context.Canceled].
func (t *Token) Cancel(cause error) { t.ctx.CancelHere(cause, tokenCanceled) }

// Canceled reports whether t has ended, for any reason.
func (t *Token) Canceled() bool { return t.Err() != nil }

// Child returns a token that ends when t does. Canceling it does not affect t.
func (t *Token) Child() *Token { return NewToken(t) }

// Deadline returns the parent's deadline.
func (t *Token) Deadline() (time.Time, bool) { return t.ctx.Deadline() }

// Done returns a channel that is closed when t ends.
func (t *Token) Done() <-chan struct{} { return t.ctx.Done() }

// Err returns nil until t ends, and then [context.Canceled] or the parent's error.
// Use [Check] for an error that also matches the cause.
func (t *Token) Err() error { return t.ctx.Err() }

// Value returns the parent's value for key.
func (t *Token) Value(key any) any { return t.ctx.Value(key) }
