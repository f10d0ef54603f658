package await

import (
	"reflect"
	"runtime"
)

// This file has forms of errors.Is, errors.AsType and errors.Unwrap that accept
// every error value. Belay inspects errors that its users only return, so it must
// not panic where the standard functions do:
//
//   - Comparing two errors panics if they hold a slice, a map or a function, even
//     in an interface field of a struct whose type is comparable.
//   - The Is, As and Unwrap methods of a nil pointer usually panic, and so does an
//     Is method that makes such a comparison.

// Is is like errors.Is, but does not panic on a nil pointer or on a value that
// cannot be compared. It finds a target that cannot be compared if err's tree
// holds a copy of it.
func Is(err, target error) bool {
	if err == nil || target == nil {
		return err == nil && target == nil
	}
	return inTree(err, func(err error) bool { return matches(err, target) })
}

// AsType is like errors.AsType, but does not panic on a nil pointer in err's
// tree. If E is a pointer type, the result may be a nil pointer.
func AsType[E error](err error) (found E, ok bool) {
	ok = inTree(err, func(err error) (ok bool) {
		if found, ok = err.(E); ok { //nolint:errorlint // inTree unwraps.
			return true
		}
		if e, has := err.(interface{ As(any) bool }); has {
			defer ignoreRuntimeError()
			target := new(E)
			ok = e.As(target)
			found = *target
		}
		return ok
	})
	return found, ok
}

// Unwrap is like errors.Unwrap, but does not panic on a nil pointer.
func Unwrap(err error) error {
	_, inner := unwrap(err)
	return inner
}

// inTree reports whether match is true of err or of any error that it wraps.
func inTree(err error, match func(error) bool) bool {
	for err != nil {
		if match(err) {
			return true
		}
		var joined []error
		joined, err = unwrap(err)
		for _, inner := range joined {
			if inTree(inner, match) {
				return true
			}
		}
	}
	return false
}

// unwrap returns the result of whichever Unwrap method err has.
func unwrap(err error) (joined []error, inner error) {
	switch e := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		defer ignoreRuntimeError()
		return nil, e.Unwrap()
	case interface{ Unwrap() []error }:
		defer ignoreRuntimeError()
		return e.Unwrap(), nil
	}
	return nil, nil
}

// matches is [Is] without the unwrapping. Neither error is nil.
func matches(err, target error) bool {
	if equal(err, target) {
		return true
	}
	e, ok := err.(interface{ Is(error) bool })
	if !ok {
		return false
	}
	defer ignoreRuntimeError()
	return e.Is(target)
}

// Same reports whether a and b are the same error, without unwrapping them. Unlike ==, it
// does not panic on a value that cannot be compared.
func Same(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return equal(a, b)
}

// equal reports whether a and b are the same error. Neither is nil.
func equal(a, b error) bool {
	va, vb := reflect.ValueOf(a), reflect.ValueOf(b)
	switch {
	case va == vb:
		// They are copies of one interface value. Nothing else recognizes an error
		// that holds a function or a NaN.
		return true
	case va.Type() != vb.Type():
		return false
	}
	if same, ok := Compare(a, b); ok {
		return same
	}
	return reflect.DeepEqual(a, b)
}

// Compare returns a == b and true, or false and false if == panics. Asking
// reflect.Value.Comparable first would not do: it accepts an empty array of structs
// that cannot be compared.
func Compare(a, b any) (same, ok bool) {
	defer ignoreRuntimeError()
	return a == b, true
}

// ignoreRuntimeError is deferred around a call to an error's method, so that a
// method which cannot handle its receiver or its argument counts as absent. An
// explicit call to panic in that method is not recovered. [Compare] uses it too.
func ignoreRuntimeError() {
	if p := recover(); p != nil {
		if _, ok := p.(runtime.Error); !ok {
			panic(p)
		}
	}
}
