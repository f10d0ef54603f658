package stream

import (
	"context"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A pulled is one result on its way down a chain: a value or an error. The zero
// value is no result, and has no label to read. All else is behind one pointer
// so that a result travels in registers, which halves the cost of a stage.
type pulled[T any] struct {
	v T
	*pullLabel[T]
}

// A pullLabel never changes, so the values that a stream makes share one.
type pullLabel[T any] struct {
	from origin[T] // of a value
	err  error
	last bool // err ends the stream
	owed bool // err is a failure beside a cancellation: Close returns it if no pull does
}

func (r pulled[T]) ok() bool { return r.pullLabel != nil }

func failedPull[T any](err error, last bool) pulled[T] {
	return pulled[T]{pullLabel: &pullLabel[T]{err: err, last: last}}
}

func lastPull[T any](err error) pulled[T] { return failedPull[T](err, true) }

// userFailure labels the error of a function that ran under ctx. One that came with
// a cancellation is owed, since that cancellation often keeps it from any pull.
func userFailure[T any](ctx context.Context, err error, last bool) pulled[T] {
	r := failedPull[T](await.AddCause(ctx, err), last)
	r.owed = await.Is(r.err, ctx.Err()) && !await.IsOnlyCancellation(ctx, r.err)
	return r
}

// passOn is an input's error as a result of the stream that follows it.
func passOn[U, T any](r pulled[T]) pulled[U] {
	return pulled[U]{pullLabel: &pullLabel[U]{err: r.err, last: r.last, owed: r.owed}}
}

// made labels v as a value of s's own making.
func (s *Stream[T]) made(v T) pulled[T] { return pulled[T]{v, &s.label} }

// A producer is what differs between kinds of stream. Its methods run one at a
// time, and neither try nor pull runs after a result that was the last.
type producer[T any] interface {
	// try takes a result if that needs no wait. Otherwise it may return a
	// channel that is closed when it is worth trying again or the chain stops.
	// If it has none, a poll leaves a pull pending instead.
	try() (pulled[T], <-chan struct{})

	// pull waits for a result. It gives up, having lost nothing, only when ctx
	// or the stage's life has ended.
	pull(ctx context.Context) pulled[T]

	// connect calls connect on the inputs, given where the stream's own
	// discarded values go.
	connect(d *discards, route func(T))

	// drain discards what the producer holds, and then drains its inputs.
	drain(d *discards)
}

// A pendingPull is a producer's pull in a goroutine, for a consumer that polls.
type pendingPull[T any] struct {
	done chan struct{}
	r    pulled[T] // fixed once done is closed
}

// try is the producer's try, for the stream as a whole.
func (s *Stream[T]) try() (pulled[T], <-chan struct{}) { return s.attempt(false) }

// poll is try, but without a result it always returns a channel.
func (s *Stream[T]) poll() (pulled[T], <-chan struct{}) { return s.attempt(true) }

func (s *Stream[T]) attempt(needsChannel bool) (r pulled[T], wait <-chan struct{}) {
	if !s.enter() {
		return lastPull[T](s.stopReason()), nil
	}
	returned := false
	defer s.exit(&r, &returned)
	switch {
	case s.end.ok():
		r = s.end
	case s.pending != nil:
		select {
		case <-s.pending.done:
			r = s.collect()
		default:
			wait = s.pending.done
		}
	case s.interrupted():
		r = lastPull[T](s.interruption())
	default:
		if r, wait = s.src.try(); needsChannel && !r.ok() && wait == nil {
			wait = s.leavePending()
		}
	}
	returned = true
	return r, wait
}

// pull waits for a result, and gives up only when ctx has ended. It is no await
// point, and the caller has seen ctx live.
func (s *Stream[T]) pull(ctx context.Context) (r pulled[T]) {
	if !s.enter() {
		return lastPull[T](s.stopReason())
	}
	returned := false
	defer s.exit(&r, &returned)
	switch {
	case s.end.ok():
		r = s.end
	case s.pending != nil:
		if await.Wait(ctx, s.pending.done) == nil {
			r = s.collect()
		}
	case s.interrupted():
		r = lastPull[T](s.interruption())
	default:
		if r = s.src.pull(ctx); !r.ok() && s.interrupted() {
			r = lastPull[T](s.interruption())
		}
	}
	returned = true
	return r
}

// exit is deferred by each call that has entered the stage. It does the job of
// [task.Guard] without its two frames, which are dear here: after a switch of
// goroutines, the processor mispredicts every return.
func (s *Stream[T]) exit(r *pulled[T], returned *bool) {
	if !*returned {
		*r = s.broke(recover())
	}
	if r.ok() && r.last {
		s.end = *r
		s.endLife(nil)
		s.forgetMerged()
	}
	s.leave()
}

// broke turns a panic, or a Goexit if recovered is nil, into the last result.
func (s *Stream[T]) broke(recovered any) pulled[T] {
	if recovered == nil {
		return lastPull[T](task.ErrGoexit)
	}
	s.panicked(recovered)
	return lastPull[T](s.stopReason())
}

func (s *Stream[T]) leavePending() <-chan struct{} {
	p := &pendingPull[T]{done: make(chan struct{})}
	s.pending = p
	s.work.Go(func() {
		defer close(p.done)
		task.Guard(
			func() { p.r = s.src.pull(s.life) },
			func(recovered any) { p.r = s.broke(recovered) },
		)
	})
	return p.done
}

// collect takes the result of the pending pull, which is done. That pull ran
// under life, so if it gave up, the stream was interrupted.
func (s *Stream[T]) collect() pulled[T] {
	r := s.pending.r
	s.pending = nil
	if !r.ok() {
		return lastPull[T](s.interruption())
	}
	return r
}
