// Package await is how all of Belay waits, and how it reports a cancellation.
//
// An exported call that can wait begins with [Check], once, which makes it an
// await point. It then parks with [Wait] on a channel from a [Signal] or a
// [Latch], or takes its turn in a [Line]. Every cancellation error comes from
// [Err] or [AddCause].
package await

import "context"

// Check is an await point: it calls the hook and then returns [Err].
func Check(ctx context.Context) error {
	Point(ctx)
	return Err(ctx)
}

// Wait parks until ready is closed, or returns [Err] if ctx ends first. It is
// no await point of its own: the caller has been through [Check].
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

// Next is an await point that takes one result from a source, given its Poll
// method. It keeps rule 2 because a poll takes either a result or nothing.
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
		// A source that is always worth polling again must not outrun a cancel.
		if err := Err(ctx); err != nil {
			return zero, err
		}
	}
}
