// Package await implements the waiting and the cancellation errors that all of
// Belay shares.
//
// An await point is a place where a call checks its context before it may wait.
// The test explorer cancels at each one in turn. An exported function that can
// wait begins with a single call to [Check], which makes it an await point. It
// then blocks in [Wait], on a channel from a [Signal] or a [Latch], or it waits in
// a [WaitQueue]. Every cancellation error comes from [Err] or [AddCause].
//
// The numbered rules that comments refer to are in docs/rules.md.
package await

import "context"

// Check is an await point: it calls [Point] and then returns [Err].
func Check(ctx context.Context) error {
	Point(ctx)
	return Err(ctx)
}

// Wait blocks until ready is closed, or returns [Err] if ctx ends first. It is not
// an await point, so the caller must already have called [Check].
func Wait(ctx context.Context, ready <-chan struct{}) error {
	Parking(ctx)
	done := ctx.Done()
	if done == nil {
		<-ready
		return nil
	}
	select {
	case <-ready:
		return nil
	case <-done:
		return Err(ctx)
	}
}

// Next is an await point that takes one result from a source, given the source's
// Poll method. A canceled Next has no effect (rule 2), because a poll takes either
// a whole result or nothing.
func Next[T any](ctx context.Context, poll func() (T, <-chan struct{}, error)) (T, error) {
	var zero T
	if err := Check(ctx); err != nil {
		return zero, err
	}
	for {
		v, ready, err := poll()
		if ready == nil {
			return v, err
		}
		if err := Wait(ctx, ready); err != nil {
			return zero, err
		}
		// Check again, or a source whose channel is always closed could keep the
		// cancellation from being noticed.
		if err := Err(ctx); err != nil {
			return zero, err
		}
	}
}
