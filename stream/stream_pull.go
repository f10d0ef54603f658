package stream

import (
	"context"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A pulled is one result on its way down a chain: a value or an error.
type pulled[T any] struct {
	v    T
	from origin[T] // of a value; a producer that made the value leaves it nil
	err  error
	last bool // err ends the stream
}

func lastPull[T any](err error) pulled[T] { return pulled[T]{err: err, last: true} }

// A producer is what differs between kinds of stream. Its methods run one at a
// time, and neither try nor pull runs after a result that was the last.
type producer[T any] interface {
	// try takes a result if that needs no wait. Otherwise it may return a
	// channel that is closed when it is worth trying again or the chain stops.
	// If it has none, a poll leaves a pull pending instead.
	try() (r pulled[T], wait <-chan struct{}, ok bool)

	// pull waits for a result. It gives up, having lost nothing, only when ctx
	// or the stage's life has ended.
	pull(ctx context.Context) (r pulled[T], ok bool)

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
	ok   bool      // likewise
}

// try is the producer's try, for the stream as a whole.
func (s *Stream[T]) try() (r pulled[T], wait <-chan struct{}, ok bool) {
	s.call(&r, &ok, func() { r, wait, ok = s.tryInside() })
	return r, wait, ok
}

// poll is try, but without a result it always returns a channel.
func (s *Stream[T]) poll() (r pulled[T], wait <-chan struct{}, ok bool) {
	s.call(&r, &ok, func() {
		if r, wait, ok = s.tryInside(); !ok && wait == nil {
			wait = s.leavePending()
		}
	})
	return r, wait, ok
}

// pull waits for a result, and gives up only when ctx has ended. It is no await
// point, and the caller has seen ctx live.
func (s *Stream[T]) pull(ctx context.Context) (r pulled[T], ok bool) {
	s.call(&r, &ok, func() {
		if s.pending != nil {
			if await.Wait(ctx, s.pending.done) == nil {
				r, ok = s.collect()
			}
		} else if r, ok = s.interrupted(); !ok {
			if r, ok = s.src.pull(ctx); !ok {
				r, ok = s.interrupted()
			}
		}
	})
	return r, ok
}

// call runs step inside the stage, and sees to what every result needs. step
// leaves its result in r and ok.
func (s *Stream[T]) call(r *pulled[T], ok *bool, step func()) {
	if !s.enter() {
		*r, *ok = lastPull[T](s.stopReason()), true
		return
	}
	defer s.leave()
	if s.end != nil {
		*r, *ok = lastPull[T](s.end), true
		return
	}
	task.Guard(step, func(recovered any) {
		*r, *ok = s.broke(recovered), true
		s.finish(r.err)
	})
	switch {
	case r.last:
		s.finish(r.err)
	case *ok && r.from == nil && r.err == nil:
		r.from = s
	}
}

// finish ends the stream for good.
func (s *Stream[T]) finish(err error) {
	s.end = err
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

func (s *Stream[T]) interrupted() (pulled[T], bool) {
	if err := s.interruption(); err != nil {
		return lastPull[T](err), true
	}
	return pulled[T]{}, false
}

func (s *Stream[T]) tryInside() (r pulled[T], wait <-chan struct{}, ok bool) {
	if s.pending != nil {
		select {
		case <-s.pending.done:
			r, ok = s.collect()
			return r, nil, ok
		default:
			return r, s.pending.done, false
		}
	}
	if r, ok = s.interrupted(); ok {
		return r, nil, true
	}
	return s.src.try()
}

func (s *Stream[T]) leavePending() <-chan struct{} {
	p := &pendingPull[T]{done: make(chan struct{})}
	s.pending = p
	s.work.Go(func() {
		defer close(p.done)
		task.Guard(
			func() { p.r, p.ok = s.src.pull(s.life) },
			func(recovered any) { p.r, p.ok = s.broke(recovered), true },
		)
	})
	return p.done
}

// collect takes the result of the pending pull, which is done. That pull ran
// under life, so if it gave up, the stream was interrupted.
func (s *Stream[T]) collect() (pulled[T], bool) {
	p := s.pending
	s.pending = nil
	if !p.ok {
		return s.interrupted()
	}
	return p.r, true
}

// pullByTrying is the pull of a producer whose try always returns a channel.
func pullByTrying[T any](ctx context.Context, st *stage, src producer[T]) (pulled[T], bool) {
	for {
		r, wait, ok := src.try()
		if ok {
			return r, true
		}
		if await.Wait(ctx, wait) != nil || ctx.Err() != nil || st.life.Err() != nil {
			return r, false
		}
	}
}
