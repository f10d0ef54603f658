package await

import "context"

// IsOnlyCancellation reports whether ctx is done and err says nothing but that, so
// that a caller who knows of the cancellation may drop err. The cancellation may
// be wrapped. It may not be joined to another failure, nor be the value of a
// recovered panic.
func IsOnlyCancellation(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	ctxErr := ctx.Err()
	return ctxErr != nil && classify(err, ctxErr, context.Cause(ctx)) == cancellation
}

// An errorClass is the set of things that an error reports.
type errorClass int

const (
	cancellation errorClass = 1 << iota
	otherFailure
	mixed = cancellation | otherFailure
)

// isPanic reports whether err itself is a recovered panic.
var isPanic = func(error) bool { return false }

// SetPanicMarker declares that the errors which implement Marker are recovered
// panics. Package future calls it during initialization. The interface has to come
// from there, because its method is unexported.
func SetPanicMarker[Marker any]() {
	isPanic = func(err error) bool {
		_, ok := any(err).(Marker)
		return ok
	}
}

// classify returns what err reports, given the error and the cause of a context
// that is done.
func classify(err, ctxErr, cause error) errorClass {
	switch {
	case err == nil:
		return 0
	case matches(err, ctxErr), matches(err, cause):
		return cancellation
	case isPanic(err):
		return mixed
	}
	if e, ok := err.(*interruptedError); ok { //nolint:errorlint // This is the unwrapping.
		return classify(e.canceled, ctxErr, cause)
	}
	joined, inner := unwrap(err)
	all := classify(inner, ctxErr, cause)
	for _, inner := range joined {
		class := classify(inner, ctxErr, cause)
		if class == mixed {
			return mixed
		}
		all |= class
	}
	_, oneEvent := err.(*combinedError) //nolint:errorlint // This is the unwrapping.
	switch {
	case all == 0:
		return otherFailure
	case all == mixed && oneEvent:
		return cancellation
	}
	return all
}
