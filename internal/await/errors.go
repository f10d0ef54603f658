package await

import (
	"context"
	"errors"
	"reflect"
	"slices"
)

// Err returns nil while ctx is live, and then an error that matches both
// ctx.Err() and its cause. With no distinct cause that is ctx.Err() itself.
func Err(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return Combine(err, context.Cause(ctx))
	}
	return nil
}

// AddCause makes an error from user code that matches ctx's error or its cause
// match all that [Err] does. It returns any other error unchanged.
func AddCause(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ended := ctx.Err()
	if ended == nil {
		return err
	}
	cause := context.Cause(ctx)
	if !Is(err, ended) && !Is(err, cause) {
		return err
	}
	return Combine(Combine(ended, err), cause)
}

// Combine returns an error that matches both a and b, which are two accounts of one
// event, such as a cancellation and its cause. If one already matches the other,
// it is returned as it is. For two events use errors.Join: see [IsOnlyCancellation].
func Combine(a, b error) error {
	switch {
	case Is(a, b):
		return a
	case Is(b, a):
		return b
	}
	return &bothError{a, b}
}

type bothError [2]error

func (e *bothError) Error() string   { return e[0].Error() + ": " + e[1].Error() }
func (e *bothError) Unwrap() []error { return e[:] }

// Is is errors.Is, except that it can find a target whose type has no ==, such
// as a slice of errors.
func Is(err, target error) bool {
	if err == nil || target == nil || reflect.TypeOf(target).Comparable() {
		return errors.Is(err, target)
	}
	return isItself(err, target) || slices.ContainsFunc(wrapped(err), func(err error) bool { return Is(err, target) })
}

// isItself is Is without the unwrapping.
func isItself(err, target error) bool {
	if e, ok := err.(interface{ Is(error) bool }); ok && e.Is(target) {
		return true
	}
	if reflect.TypeOf(target).Comparable() {
		return err == target //nolint:errorlint // The callers unwrap.
	}
	return reflect.DeepEqual(err, target)
}

func wrapped(err error) []error {
	if e, ok := err.(interface{ Unwrap() []error }); ok {
		return e.Unwrap()
	}
	if inner := errors.Unwrap(err); inner != nil {
		return []error{inner}
	}
	return nil
}
