package await

import (
	"context"
	"reflect"
)

// IsOnlyCancellation tells whether ctx has ended and err says that and nothing else, so that
// one who knows of the cancellation may drop err. It may be wrapped, but not
// joined to another failure, and not be the value of a recovered panic.
func IsOnlyCancellation(ctx context.Context, err error) bool {
	if err == nil {
		return false
	}
	ended := ctx.Err()
	return ended != nil && classify(err, ended, context.Cause(ctx)) == cancellation
}

// news is what an error tells.
type news int

const (
	cancellation news = 1 << iota
	other
	mixed = cancellation | other
)

// panicType is the shape of a future.PanicError, which this package cannot import.
var panicType = reflect.TypeFor[*struct {
	Value any
	Stack []byte
}]()

func classify(err, ended, cause error) news {
	switch {
	case err == nil:
		return 0
	case isItself(err, ended), isItself(err, cause):
		return cancellation
	case reflect.TypeOf(err).ConvertibleTo(panicType):
		return mixed
	}
	_, oneEvent := err.(*bothError) //nolint:errorlint // This is the unwrapping.
	var all news
	for _, inner := range wrapped(err) {
		n := classify(inner, ended, cause)
		if n == mixed {
			return mixed
		}
		all |= n
	}
	switch {
	case all == 0:
		return other
	case all == mixed && oneEvent:
		return cancellation
	}
	return all
}
