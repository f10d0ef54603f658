package future

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/why"
)

// A Fanout holds options for [All], [Settle], [Race] and [Any], as a net.Dialer
// does for net.Dial. The zero value starts all the functions at once. A Fanout may
// be copied and reused.
//
// Each method starts the functions in order, until it has its result. It then
// cancels those that it no longer needs, and waits for them. If a function panics,
// the method waits for the rest, discards every successful result, and panics with
// a [*PanicError].
type Fanout[T any] struct {
	// Limit is the maximum number of functions that run at once. Zero means no limit.
	Limit int

	// Stagger is the pause between starting one function and the next. A failure ends
	// the pause early. With Any, this gives hedged requests and Happy Eyeballs.
	Stagger time.Duration

	// Discard is called with each successful result that is not returned. It runs on
	// the caller's goroutine, after all the functions have returned.
	Discard func(T)
}

var errNoFuncs = errors.New("future: no functions to run")

// All returns the values of fns in the same order. On the first error it cancels
// the rest, discards every success, and returns nil and that error.
//
// # Cancel safety
//
// When ctx ends, All starts no more functions, cancels those that are running, and
// waits for them. It succeeds only if every function succeeded. Otherwise it
// discards the successful results.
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
// When ctx ends, Settle starts no more functions, cancels those that are running,
// and waits for them. It still returns the successful results. The outcome of a
// function that was never started is ctx's error.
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
// When ctx ends, Race starts no more functions, cancels those that are running,
// and waits for them. It still returns the first outcome, even a success that came
// after the cancellation.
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
// When ctx ends, Any starts no more functions, cancels those that are running, and
// waits for them. It still returns a success, even one that came after the
// cancellation. If there is none, the error holds ctx's error once, joined to any
// other failures.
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

// run runs fns until all have finished, or until decides returns true for the
// error of one. In that case it cancels the others and waits for them.
func (f Fanout[T]) run(call string, ctx context.Context, fns []Func[T], decides func(error) bool) *fanoutRun[T] {
	arg.NotNegative(call, "Fanout.Limit", f.Limit)
	arg.NotNegative(call, "Fanout.Stagger", f.Stagger)
	for _, fn := range fns {
		arg.NotNil(call, "a function in fns", fn == nil)
	}
	r := &fanoutRun[T]{Fanout: f, fns: fns, decides: decides}
	if r.startErr = await.Check(ctx); r.startErr == nil {
		var site string
		if registry.On() {
			site = why.DistantCallSite(2)
		}
		r.run(ctx, site)
	}
	if r.panicked != nil {
		defer panic(r.panicked) // even if Discard panics too
		r.discardExcept(nil)
	}
	return r
}
