package cancel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
)

// A Token is a context that its holder can cancel. Standard contexts derived
// from it cost no goroutine.
//
// Make one with [NewToken]; the zero value is not usable. Goroutines may share
// it. Its parent holds on to a token until one of the two is canceled, so cancel
// a token that is no longer needed.
type Token struct {
	ctx  context.Context
	stop context.CancelCauseFunc
}

// NewToken returns a token that has parent's values and deadline, and ends when
// parent does or when it is canceled.
func NewToken(parent context.Context) *Token {
	arg.NotNil("cancel.NewToken", "parent", parent == nil)
	ctx, stop := context.WithCancelCause(parent)
	return &Token{ctx: ctx, stop: stop}
}

// Cancel ends t and every context derived from it. It does not wait for the
// work that uses them. The first cause wins; nil means [context.Canceled].
func (t *Token) Cancel(cause error) { t.stop(cause) }

// Canceled tells whether t has ended, for any reason.
func (t *Token) Canceled() bool { return t.Err() != nil }

// Child returns a token that ends with t. Canceling it leaves t alone.
func (t *Token) Child() *Token { return NewToken(t) }

// Deadline returns the parent's deadline.
func (t *Token) Deadline() (time.Time, bool) { return t.ctx.Deadline() }

// Done returns a channel that is closed when t ends.
func (t *Token) Done() <-chan struct{} { return t.ctx.Done() }

// Err returns nil while t is live, and then [context.Canceled] or the parent's
// error. [Check] gives the cause as well.
func (t *Token) Err() error { return t.ctx.Err() }

// Value returns the parent's value for key.
func (t *Token) Value(key any) any { return t.ctx.Value(key) }
