package stream

import (
	"context"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A result is a value or an error on its way down a chain. The zero result means that
// there is none, and has a nil resultInfo. Everything but the value is behind that one
// pointer so that a result is passed in registers, which halves the cost of a stage.
type result[T any] struct {
	v T
	*resultInfo[T]
}

// A resultInfo is immutable, so all the values that a stream produces share one.
type resultInfo[T any] struct {
	from          origin[T] // set only for a value
	err           error
	final         bool // err ends the stream
	reportOnClose bool // err joins a failure to a cancellation; Close returns it if no pull does
}

func (r result[T]) ok() bool { return r.resultInfo != nil }

func errorResult[T any](err error, final bool) result[T] {
	return result[T]{resultInfo: &resultInfo[T]{err: err, final: final}}
}

func finalError[T any](err error) result[T] { return errorResult[T](err, true) }

// userError returns the result for an error from a user's function that ran with ctx.
// An error that joins a failure to ctx's cancellation is marked for Close to report,
// because after a cancellation there is often no pull to return it.
func userError[T any](ctx context.Context, err error, final bool) result[T] {
	r := errorResult[T](await.AddCause(ctx, err), final)
	r.reportOnClose = await.Is(r.err, ctx.Err()) && !await.IsOnlyCancellation(ctx, r.err)
	return r
}

// convertError converts an input's error into a result of the stream that consumes it.
func convertError[U, T any](r result[T]) result[U] {
	return result[U]{resultInfo: &resultInfo[U]{err: r.err, final: r.final, reportOnClose: r.reportOnClose}}
}

// valueResult returns a result for v, with s as its origin.
func (s *Stream[T]) valueResult(v T) result[T] { return result[T]{v, &s.valueInfo} }

// A producer is the part of a Stream that differs between sources and operators. Its
// methods are called one at a time. Neither try nor pull is called after a final result.
type producer[T any] interface {
	// try returns a result if one is ready. Otherwise it may return a channel that is
	// closed when it is worth trying again, or when the chain stops. If it returns
	// neither, a consumer that polls starts a pending pull instead.
	try() (result[T], <-chan struct{})

	// pull waits for a result. It returns without one only if ctx or the stage's
	// lifetime is done, and then it has lost nothing.
	pull(ctx context.Context) result[T]

	// routeDiscards calls routeDiscards on the inputs. route is where this stream's own
	// discarded values go.
	routeDiscards(d *discardPlan, route func(T))

	// drain discards the values that the producer holds, and then drains its inputs.
	drain(d *discardPlan)
}

// A pendingPull is a call of a producer's pull that runs in a goroutine, on behalf of
// a consumer that polls.
type pendingPull[T any] struct {
	done chan struct{}
	r    result[T] // valid once done is closed
}

// try is like the producer's try, but also handles a pending pull and the stream's end.
func (s *Stream[T]) try() (result[T], <-chan struct{}) { return s.tryOrPoll(false) }

// poll is like try, but always returns a channel if it has no result.
func (s *Stream[T]) poll() (result[T], <-chan struct{}) { return s.tryOrPoll(true) }

func (s *Stream[T]) tryOrPoll(needsChannel bool) (r result[T], wait <-chan struct{}) {
	if !s.enter() {
		return finalError[T](s.stopReason()), nil
	}
	returned := false
	defer s.exit(&r, &returned)
	switch {
	case s.end.ok():
		r = s.end
	case s.pending != nil:
		select {
		case <-s.pending.done:
			r = s.collectPendingPull()
		default:
			wait = s.pending.done
		}
	case s.interrupted():
		r = finalError[T](s.interruptError())
	default:
		if r, wait = s.src.try(); needsChannel && !r.ok() && wait == nil {
			wait = s.startPendingPull()
		}
	}
	returned = true
	return r, wait
}

// pull waits for a result, and returns without one only if ctx is done. It is not an
// await point: the caller has already checked ctx.
func (s *Stream[T]) pull(ctx context.Context) (r result[T]) {
	if !s.enter() {
		return finalError[T](s.stopReason())
	}
	returned := false
	defer s.exit(&r, &returned)
	switch {
	case s.end.ok():
		r = s.end
	case s.pending != nil:
		if await.Wait(ctx, s.pending.done) == nil {
			r = s.collectPendingPull()
		}
	case s.interrupted():
		r = finalError[T](s.interruptError())
	default:
		if r = s.src.pull(ctx); !r.ok() && s.interrupted() {
			r = finalError[T](s.interruptError())
		}
	}
	returned = true
	return r
}

// exit is deferred by each call that has entered the stage. It does the work of
// [task.Guard] without Guard's two stack frames. They are expensive here, because after
// a switch between goroutines the processor mispredicts every return.
func (s *Stream[T]) exit(r *result[T], returned *bool) {
	if !*returned {
		*r = s.handleAbort(recover())
	}
	if r.ok() && r.final {
		s.end = *r
		s.lifetime.Cancel(nil, streamEnded)
		s.releaseMerged()
	}
	s.leave()
}

// handleAbort returns the final result for a function that panicked or, if recovered is
// nil, called runtime.Goexit.
func (s *Stream[T]) handleAbort(recovered any) result[T] {
	if recovered == nil {
		return finalError[T](task.ErrGoexit)
	}
	s.stopOnPanic(recovered)
	return finalError[T](s.stopReason())
}

func (s *Stream[T]) startPendingPull() <-chan struct{} {
	p := &pendingPull[T]{done: make(chan struct{})}
	s.pending = p
	s.goroutines.Go(func() {
		defer close(p.done)
		task.Guard(
			func() { s.pullListed(&p.r, &s.lifetime, s.src.pull) },
			func(recovered any) { p.r = s.handleAbort(recovered) },
		)
	})
	return p.done
}

// collectPendingPull returns the result of the pending pull, which must be done. That
// pull ran with the stage's lifetime as its context, so if it has no result, the stream
// was interrupted.
func (s *Stream[T]) collectPendingPull() result[T] {
	r := s.pending.r
	s.pending = nil
	if !r.ok() {
		return finalError[T](s.interruptError())
	}
	return r
}
