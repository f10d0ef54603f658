package await

import (
	"context"
	"errors"
	"fmt"
)

// Err returns nil if ctx is not done. Otherwise it returns an error that matches
// both ctx.Err() and ctx's cause. If ctx has no separate cause, that error is
// ctx.Err() itself.
func Err(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return Combine(err, context.Cause(ctx))
	}
	return nil
}

// AddCause completes an error from user code. If err matches ctx's error or its
// cause, AddCause returns an error that matches err and both of those. It returns
// any other error unchanged.
func AddCause(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ctxErr := ctx.Err()
	if ctxErr == nil {
		return err
	}
	cause := context.Cause(ctx)
	if !Is(err, ctxErr) && !Is(err, cause) {
		return err
	}
	return Combine(Combine(ctxErr, err), cause)
}

// Wrap implements cancel.Wrap.
func Wrap(ctx context.Context, err error) error {
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case IsOnlyCancellation(ctx, err):
		return AddCause(ctx, err)
	case inTree(err, isPanic): // rule 6
		return errors.Join(err, Err(ctx))
	}
	return Interrupted(Err(ctx), err)
}

// Interrupted returns an error that matches both canceled and detail, but which
// [IsOnlyCancellation] judges by canceled alone. If detail is nil, it returns
// canceled.
func Interrupted(canceled, detail error) error {
	if detail == nil {
		return canceled
	}
	return &interruptedError{canceled, detail}
}

type interruptedError struct{ canceled, detail error }

func (e *interruptedError) Error() string { return fmt.Sprintf("%v: %v", e.canceled, e.detail) }

// Unwrap puts detail first, so that errors.As prefers it to a cause of the same
// type, such as the gRPC status of another task.
func (e *interruptedError) Unwrap() []error { return []error{e.detail, e.canceled} }

// Combine returns an error that matches both a and b, which must describe the same
// event, such as a cancellation and its cause. If one of them already matches the
// other, Combine returns that one. For errors from two separate events use
// errors.Join, which [IsOnlyCancellation] treats differently.
func Combine(a, b error) error {
	switch {
	case Is(a, b):
		return a
	case Is(b, a):
		return b
	}
	return &combinedError{a, b}
}

type combinedError [2]error

// Error uses fmt, which can print a nil pointer whose Error method panics.
func (e *combinedError) Error() string   { return fmt.Sprintf("%v: %v", e[0], e[1]) }
func (e *combinedError) Unwrap() []error { return e[:] }
