package future

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Fanout configures the combinators, as a net.Dialer does Dial. The zero value
// starts each function without a pause. It may be copied and reused.
//
// Each combinator starts the functions in order, until it has its answer. It
// cancels those that it no longer needs, and waits for them. If one panics, so
// does the combinator, with a [*PanicError], after waiting for the rest and
// discarding every success.
type Fanout[T any] struct {
	// Limit is how many functions run at once. 0 means all.
	Limit int

	// Stagger is the pause between starts, cut short by a failure. With Any it
	// gives hedged requests and happy eyeballs.
	Stagger time.Duration

	// Discard gets each successful result that is not returned. It runs on the
	// caller's goroutine, after all the functions have returned.
	Discard func(T)
}

var errNoFuncs = errors.New("future: no functions to run")

// All returns the values of fns in the same order. On the first error it cancels
// the rest, discards every success, and returns nil and that error.
//
// # Cancel safety
//
// When ctx ends, All starts nothing more, cancels the functions and waits for
// them. It succeeds only if every one of them did; otherwise it discards.
func (f Fanout[T]) All(ctx context.Context, fns ...Func[T]) ([]T, error) {
	r := f.run("future.All", ctx, fns, func(err error) bool { return err != nil })
	if r.deciding != nil || r.startErr != nil {
		r.discardExcept(nil)
		return nil, r.failure()
	}
	values := make([]T, len(fns))
	for i := range values {
		values[i] = r.calls[i].Value
	}
	return values, nil
}

// Settle returns the outcomes of fns in the same order. A failure cancels nothing.
//
// # Cancel safety
//
// When ctx ends, Settle starts nothing more, cancels the functions and waits for
// them. Successes are still returned, and a function that was never started has
// ctx's error.
func (f Fanout[T]) Settle(ctx context.Context, fns ...Func[T]) []Result[T] {
	r := f.run("future.Settle", ctx, fns, func(error) bool { return false })
	results := make([]Result[T], len(fns))
	for i := range results {
		if i < r.started {
			results[i] = r.calls[i].Result
		} else {
			results[i] = Result[T]{Index: i, Err: r.startErr}
		}
	}
	return results
}

// Race returns the outcome of the first of fns to finish, success or failure,
// and discards the other successes. With no functions it returns an error.
//
// # Cancel safety
//
// When ctx ends, Race starts nothing more, cancels the functions and waits for
// them. The first outcome stands, even a success that came after the cancel.
func (f Fanout[T]) Race(ctx context.Context, fns ...Func[T]) (T, error) {
	r := f.run("future.Race", ctx, fns, func(error) bool { return true })
	r.discardExcept(r.deciding)
	if r.deciding == nil {
		var zero T
		return zero, r.failure()
	}
	return r.deciding.Value, r.deciding.Err
}

// Any returns the value of the first of fns to succeed, and discards the other
// successes. If none succeeds it returns their errors, joined in the order of
// fns. With no functions it returns an error.
//
// # Cancel safety
//
// When ctx ends, Any starts nothing more, cancels the functions and waits for
// them. A success stands, even one that came after the cancel. Otherwise ctx's
// error appears once, beside any other failures.
func (f Fanout[T]) Any(ctx context.Context, fns ...Func[T]) (T, error) {
	r := f.run("future.Any", ctx, fns, func(err error) bool { return err == nil })
	r.discardExcept(r.deciding)
	if r.deciding != nil {
		return r.deciding.Value, nil
	}
	var zero T
	if r.started == 0 {
		return zero, r.failure()
	}
	var errs []error
	canceled := r.startErr
	for i := range r.started {
		if err := r.calls[i].Err; await.IsOnlyCancellation(ctx, err) {
			canceled = await.Err(ctx)
		} else {
			errs = append(errs, err)
		}
	}
	return zero, join(append(errs, canceled)...)
}

// run runs fns until all have finished, or one ends in a way that decides.
func (f Fanout[T]) run(call string, ctx context.Context, fns []Func[T], decides func(error) bool) *fanoutRun[T] {
	arg.NotNegative(call, "Fanout.Limit", f.Limit)
	arg.NotNegative(call, "Fanout.Stagger", f.Stagger)
	for _, fn := range fns {
		arg.NotNil(call, "a function in fns", fn == nil)
	}
	r := &fanoutRun[T]{Fanout: f, fns: fns, decides: decides}
	if r.startErr = await.Check(ctx); r.startErr == nil {
		r.run(ctx)
	}
	if r.panicked != nil {
		defer panic(r.panicked) // even if Discard panics too
		r.discardExcept(nil)
	}
	return r
}
