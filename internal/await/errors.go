package await

import (
	"context"
	"errors"
)

// Err returns nil while ctx is live, and then an error that matches both
// ctx.Err() and its cause. With no distinct cause that is ctx.Err() itself.
func Err(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return Also(err, context.Cause(ctx))
	}
	return nil
}

// Reports tells whether ctx has ended and err matches its error or its cause.
func Reports(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	ended := ctx.Err()
	return ended != nil && (errors.Is(err, ended) || errors.Is(err, context.Cause(ctx)))
}

// Complete makes an error from user code that [Reports] the end of ctx match
// all that [Err] does. It returns any other error unchanged.
func Complete(ctx context.Context, err error) error {
	if !Reports(ctx, err) {
		return err
	}
	return Also(Also(ctx.Err(), err), context.Cause(ctx))
}

// Also returns an error that matches both a and b, neither of them nil. If one
// already matches the other, it is returned as it is.
func Also(a, b error) error {
	switch {
	case errors.Is(a, b):
		return a
	case errors.Is(b, a):
		return b
	}
	return &bothError{a, b}
}

// bothError is errors.Join on one line, for logs.
type bothError [2]error

func (e *bothError) Error() string   { return e[0].Error() + ": " + e[1].Error() }
func (e *bothError) Unwrap() []error { return e[:] }
