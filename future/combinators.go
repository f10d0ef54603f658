package future

import "context"

// A Result is the outcome of one function among several.
type Result[T any] struct {
	Index int // the function's position, in the order given or added
	Value T
	Err   error
}

// All runs fns concurrently and returns their values in the same order, or the
// first error. It is for values that need no cleanup; for others, and for the
// details, see [Fanout.All].
//
// # Cancel safety
//
// When ctx ends, All cancels the functions and waits for them. It never returns a
// partial result.
func All[T any](ctx context.Context, fns ...Func[T]) ([]T, error) {
	return Fanout[T]{}.All(ctx, fns...)
}

// Settle runs fns concurrently and returns every outcome, in the same order. See
// [Fanout.Settle].
//
// # Cancel safety
//
// When ctx ends, Settle cancels the functions and waits for them. It still returns
// every outcome.
func Settle[T any](ctx context.Context, fns ...Func[T]) []Result[T] {
	return Fanout[T]{}.Settle(ctx, fns...)
}

// Race runs fns concurrently and returns the outcome of the first to finish. It
// is for values that need no cleanup; for others, and for the details, see
// [Fanout.Race].
//
// # Cancel safety
//
// When ctx ends, Race cancels the functions and waits for them. It still returns
// the first outcome, even if that is a success.
func Race[T any](ctx context.Context, fns ...Func[T]) (T, error) {
	return Fanout[T]{}.Race(ctx, fns...)
}

// Any runs fns concurrently and returns the value of the first to succeed, or
// all the errors joined. It is for values that need no cleanup; for others, and
// for the details, see [Fanout.Any].
//
// # Cancel safety
//
// When ctx ends, Any cancels the functions and waits for them. If one of them
// succeeds anyway, Any returns its value.
func Any[T any](ctx context.Context, fns ...Func[T]) (T, error) {
	return Fanout[T]{}.Any(ctx, fns...)
}
