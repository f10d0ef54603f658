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
	h := f.run("future.All", ctx, fns, func(err error) bool { return err != nil })
	if h.decider != nil || h.unstarted != nil {
		h.discardBut(nil)
		return nil, h.failure()
	}
	values := make([]T, len(fns))
	for i := range values {
		values[i] = h.runners[i].Value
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
	h := f.run("future.Settle", ctx, fns, func(error) bool { return false })
	results := make([]Result[T], len(fns))
	for i := range results {
		if i < h.started {
			results[i] = h.runners[i].Result
		} else {
			results[i] = Result[T]{Index: i, Err: h.unstarted}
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
	h := f.run("future.Race", ctx, fns, func(error) bool { return true })
	h.discardBut(h.decider)
	if h.decider == nil {
		var zero T
		return zero, h.failure()
	}
	return h.decider.Value, h.decider.Err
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
	h := f.run("future.Any", ctx, fns, func(err error) bool { return err == nil })
	h.discardBut(h.decider)
	if h.decider != nil {
		return h.decider.Value, nil
	}
	var zero T
	if h.started == 0 {
		return zero, h.failure()
	}
	var errs []error
	canceled := h.unstarted
	for i := range h.started {
		if err := h.runners[i].Err; await.IsOnlyCancellation(ctx, err) {
			canceled = await.Err(ctx)
		} else {
			errs = append(errs, err)
		}
	}
	return zero, join(append(errs, canceled)...)
}

// run runs fns until all have finished, or one ends in a way that decides.
func (f Fanout[T]) run(call string, ctx context.Context, fns []Func[T], decides func(error) bool) *heat[T] {
	arg.NotNegative(call, "Fanout.Limit", f.Limit)
	arg.NotNegative(call, "Fanout.Stagger", f.Stagger)
	for _, fn := range fns {
		arg.NotNil(call, "a function in fns", fn == nil)
	}
	h := &heat[T]{Fanout: f, fns: fns, decides: decides}
	if h.unstarted = await.Check(ctx); h.unstarted == nil {
		h.run(ctx)
	}
	if h.panicked != nil {
		defer panic(h.panicked) // even if Discard panics too
		h.discardBut(nil)
	}
	return h
}
