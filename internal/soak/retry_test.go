package soak

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

// errOwnWords reports a cancellation without matching it, as an error of os/exec does.
var errOwnWords = errors.New("soak: killed")

// retries cancels a Retry at random. It must keep a success and the last failure,
// start nothing after the cancel, and give up only when it has a reason to.
func retries(ctx context.Context, e *episode) {
	results, limit := e.ledger("result"), 1+e.intN(5)
	var (
		attempts  int
		last      error
		sawCancel bool
	)
	attempt := func(ctx context.Context) (int, error) {
		if attempts++; attempts > limit || sawCancel {
			e.failf("attempt %d of %d began; canceled: %v", attempts, limit, sawCancel)
		}
		sawCancel = e.maybeDelay(ctx) != nil
		if e.oneIn(4) {
			return results.openNew(), nil
		}
		last = fmt.Errorf("attempt %d: %w", attempts, errInjected)
		return 0, last
	}
	callCtx, stop := e.randomlyCanceled(ctx)
	defer stop()
	id, err := future.Retry(future.Backoff{Attempts: limit, First: 20 * time.Microsecond}, attempt)(callCtx)

	callDeadline, _ := callCtx.Deadline()
	episodeDeadline, _ := ctx.Deadline()
	switch {
	case err == nil:
		results.close(id)
	case last != nil && !errors.Is(err, last):
		e.failf("Retry returned %q, without the last failure %q", err, last)
	case errors.Is(err, errRandomCancel):
		if !errors.Is(err, callCtx.Err()) {
			e.failf("Retry returned %q, and its context has %v", err, callCtx.Err())
		}
	case attempts < limit && callDeadline.Equal(episodeDeadline):
		e.failf("Retry gave up after %d of %d attempts: %v", attempts, limit, err)
	}
	e.count("attempts of Retry", attempts)
}

// reasons ends a scope with Close or with the failure of a named task. Why must
// tell the other tasks which it was, and their wrapped errors must not be failures.
func reasons(ctx context.Context, e *episode) {
	want, wantErr := cancel.Reason{What: "scope closed"}, error(nil)
	if e.oneIn(2) {
		want, wantErr = cancel.Reason{What: "task failed", Task: e.name}, errInjected
	}
	scope := future.NewScope(ctx)
	for range 1 + e.intN(4) {
		scope.Go(func(ctx context.Context) error {
			<-ctx.Done()
			if got := cancel.Why(ctx); got.What != want.What || got.Task != want.Task {
				e.failf("Why gave %q, not %q", got, want)
			}
			e.count("reasons checked", 1)
			err := cancel.Wrap(ctx, errOwnWords)
			if !errors.Is(err, errOwnWords) || !errors.Is(err, ctx.Err()) || !errors.Is(err, context.Cause(ctx)) {
				e.failf("Wrap left something out of %q", err)
			}
			return err
		})
	}
	_ = e.maybeDelay(ctx)
	if wantErr != nil {
		scope.GoNamed(e.name, func(context.Context) error { return errInjected })
		<-scope.Context().Done()
	}
	if err := scope.Close(); !errors.Is(err, wantErr) || errors.Is(err, errOwnWords) {
		e.failf("Close returned %v, not %v", err, wantErr)
	}
}

// forgetting has callers change a version and call Forget while others are in Do.
// None may then get the result of a run that read an older version.
func forgetting(ctx context.Context, e *episode) {
	var (
		flight  future.Flight[string, int64]
		version atomic.Int64
	)
	runs := e.ledger("run")
	load := func(ctx context.Context) (int64, error) {
		defer runs.close(runs.openNew())
		read := version.Load()
		return read, e.maybeDelay(ctx)
	}
	caller := func(ctx context.Context) error {
		for range 5 {
			var oldest int64
			if e.oneIn(2) {
				oldest = version.Add(1)
				flight.Forget("key")
				e.count("runs forgotten", 1)
			}
			got, err := retryCanceled(ctx, e, func(ctx context.Context) (int64, error) { return flight.Do(ctx, "key", load) })
			if err != nil {
				return err
			}
			if got < oldest {
				e.failf("Do returned version %d after the Forget of version %d", got, oldest)
			}
		}
		return nil
	}
	e.checkError("Flight", future.Run(ctx, func(_ context.Context, s *future.Scope) error {
		for range 4 {
			s.Go(caller)
		}
		return nil
	}))
}
