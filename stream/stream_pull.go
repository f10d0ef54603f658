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
}

func (r pulled[T]) ok() bool { return r.pullLabel != nil }

func failedPull[T any](err error, last bool) pulled[T] {
	return pulled[T]{pullLabel: &pullLabel[T]{err: err, last: last}}
}

func lastPull[T any](err error) pulled[T] { return failedPull[T](err, true) }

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
func (s *Stream[T]) try() (r pulled[T], wait <-chan struct{}) {
	s.call(&r, func() { r, wait = s.tryInside() })
	return r, wait
}

// poll is try, but without a result it always returns a channel.
func (s *Stream[T]) poll() (r pulled[T], wait <-chan struct{}) {
	s.call(&r, func() {
		if r, wait = s.tryInside(); !r.ok() && wait == nil {
			wait = s.leavePending()
		}
	})
	return r, wait
}

// pull waits for a result, and gives up only when ctx has ended. It is no await
// point, and the caller has seen ctx live.
func (s *Stream[T]) pull(ctx context.Context) (r pulled[T]) {
	s.call(&r, func() { r = s.pullInside(ctx) })
	return r
}

// call runs step inside the stage, unless the stream is over. Either way the
// result is left in r.
func (s *Stream[T]) call(r *pulled[T], step func()) {
	if !s.enter() {
		*r = lastPull[T](s.stopReason())
		return
	}
	defer s.leave()
	if s.end.ok() {
		*r = s.end
		return
	}
	task.Guard(step, func(recovered any) {
		*r = s.broke(recovered)
		s.finish(*r) // a Goexit does not come back for it
	})
	if r.ok() && r.last {
		s.finish(*r)
	}
}

// finish ends the stream for good.
func (s *Stream[T]) finish(last pulled[T]) {
	s.end = last
	s.endLife(nil)
	s.forgetMerged()
}

// broke turns what [task.Guard] saw into the stream's last result.
func (s *Stream[T]) broke(recovered any) pulled[T] {
	if recovered == nil {
		return lastPull[T](task.ErrGoexit)
	}
	s.panicked(recovered)
	return lastPull[T](s.stopReason())
}

// orInterruption returns r, or else the error that ends s from outside, if any.
func (s *Stream[T]) orInterruption(r pulled[T]) pulled[T] {
	if !r.ok() && s.interrupted() {
		return lastPull[T](s.interruption())
	}
	return r
}

func (s *Stream[T]) tryInside() (pulled[T], <-chan struct{}) {
	switch {
	case s.pending != nil:
		select {
		case <-s.pending.done:
			return s.collect(), nil
		default:
			return pulled[T]{}, s.pending.done
		}
	case s.interrupted():
		return lastPull[T](s.interruption()), nil
	}
	return s.src.try()
}

func (s *Stream[T]) pullInside(ctx context.Context) pulled[T] {
	switch {
	case s.pending != nil:
		if await.Wait(ctx, s.pending.done) != nil {
			return pulled[T]{}
		}
		return s.collect()
	case s.interrupted():
		return lastPull[T](s.interruption())
	}
	return s.orInterruption(s.src.pull(ctx))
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
	return s.orInterruption(r)
}

// pullByTrying is the pull of a producer whose try always returns a channel.
func pullByTrying[T any](ctx context.Context, st *stage, src producer[T]) pulled[T] {
	for {
		r, wait := src.try()
		if r.ok() || await.Wait(ctx, wait) != nil || ctx.Err() != nil || st.life.Err() != nil {
			return r
		}
	}
}
