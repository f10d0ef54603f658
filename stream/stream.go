package stream

import (
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Stream is a pulled sequence with one consumer. It comes from [New],
// [FromChan], [FromSeq], a [Reader] or an operator such as [Map]; the zero value
// is not usable. An operator becomes the consumer of the stream that it is
// given, so pull from the last stream of a chain, and close that one.
// Until then the chain may hold goroutines, values, or a panic.
//
// Next and Poll serve one call at a time, and panic if they overlap. The other
// methods may be called from any goroutine.
//
// # Errors
//
// A stream ends for good on io.EOF, when its constructor's context ends, on an
// error from Map's function, and on a Reader's error other than the two that
// [Reader.Lines] names. It then gives that error on every pull, and so do the streams that
// follow it. Any other error passes once, and the next pull carries on.
// [Stream.Exhausted] tells the two apart.
//
// # Pending pulls
//
// Poll, [Batch] and [Merge] may leave one pull pending on a source. The stream
// holds that value for Next, Poll or Close, out of other receivers' reach. So
// select on a shared queue or channel directly.
//
// # Panics
//
// A panic in any function of a chain stops the whole chain at once. The current
// or next call of Next or Close waits for the chain's goroutines and panics with
// a *future.PanicError; Poll is pending until they have gone, and then panics.
// That happens once: later pulls return it as an error, and Close still runs the
// hooks.
//
// A call of [runtime.Goexit] ends the stream with an error. Only Map's function
// always has a goroutine of its own, so in another it may end the consumer's too.
type Stream[T any] struct {
	stage
	src       producer[T]
	hook      atomic.Pointer[func(T)]
	label     pullLabel[T] // of the values that it makes
	exhausted atomic.Bool

	// These belong to the call in progress: see stage.
	end     pulled[T]
	pending *pendingPull[T]

	route    func(T) // takes a discarded value, or is nil; guarded by the closer's turn
	closeErr error   // likewise
}

// newStream returns a stream that ends with ctx and consumes inputs. The caller
// sets its src.
func newStream[T any](ctx context.Context, inputs ...*stage) *Stream[T] {
	s := new(Stream[T])
	s.init(ctx, inputs)
	s.label.from = s
	return s
}

// Next waits for the next value. It returns io.EOF at the end of the sequence,
// and [ErrClosed] after Close.
//
// # Cancel safety
//
// A canceled Next delivers nothing and loses nothing. Work in progress and a
// partial batch stay in the stream for the next pull.
func (s *Stream[T]) Next(ctx context.Context) (T, error) {
	var zero T
	if err := await.Check(ctx); err != nil {
		return zero, err
	}
	r := s.pull(ctx)
	if !r.ok() {
		return zero, await.Err(ctx)
	}
	if r.last {
		s.exhaust(s.fault.Load())
	}
	return r.v, r.err
}

// Poll is [Stream.Next] without the wait, which makes a stream a source for
// package sel. With nothing to give, it returns a channel that is closed when it
// is worth polling again, and may leave one pull pending.
func (s *Stream[T]) Poll() (T, <-chan struct{}, error) {
	var zero T
	r, wait := s.poll()
	if !r.ok() {
		return zero, wait, nil
	}
	if r.last {
		f := s.fault.Load()
		if f != nil && !f.joined.IsSet() {
			return zero, f.joined.Chan(), nil // the next poll finds a last result again
		}
		s.exhaust(f)
	}
	return r.v, nil, r.err
}

// exhaust precedes the delivery of the last result. f may be nil.
func (s *Stream[T]) exhaust(f *chainFault) {
	s.exhausted.Store(true)
	f.raise()
}

// Exhausted tells whether the stream has nothing new to give: a pull has
// returned the error that ended it, or it has been closed.
func (s *Stream[T]) Exhausted() bool { return s.exhausted.Load() }

// All ranges over what [Stream.Next] returns. It does not yield io.EOF, and it
// ends after any other error. It closes nothing, so after a break or an error
// that passed, a new range carries on.
//
// # Cancel safety
//
// Each step is a Next. When ctx ends, All yields its error and loses nothing.
func (s *Stream[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			v, err := s.Next(ctx)
			if err == io.EOF || !yield(v, err) || err != nil {
				return
			}
		}
	}
}

// OnDiscard sets the hook for values that were taken but not delivered, in place
// of any earlier hook, and returns s. Only [Stream.Close] runs hooks, and it
// says which hook gets which value. A chain without hooks is for values that
// need no cleanup.
func (s *Stream[T]) OnDiscard(fn func(T)) *Stream[T] {
	arg.NotNil("stream.Stream.OnDiscard", "fn", fn == nil)
	s.hook.Store(&fn)
	return s
}

// Close stops s and every stream before it, and waits for their goroutines. A
// pull in progress returns its value if it already has one, and else
// [ErrClosed]. What no stream had taken stays in its channel, queue or Reader.
//
// Each value that was taken from a source and not delivered goes to one hook.
// The hooks run one at a time, on the caller's goroutine.
//
//   - A value goes to the hook of the stream that made it: a source, or the
//     [Map] whose result it is. An input on which Map's function failed, or did
//     not finish, counts as not delivered.
//   - If that stream has no hook, the value goes to the first hook on its way
//     down from there to the next Map. Past a [Batch] it goes as part of a
//     batch, which may be a partial one.
//   - Values that reach no hook are counted in a [*DiscardError].
//
// Errors that no pull reached are dropped, with one exception. If a function was
// canceled and returned its context's error joined to another, such as that of a
// failed rollback, Close returns that too.
//
// If a hook panics, the others still run, and Close then panics with a
// *future.PanicError.
//
// Close may be called twice, and from any goroutine but the chain's functions
// and hooks. A second call waits for the first and returns the same error.
//
// # Cancel safety
//
// Close takes no context: it always waits for the functions and the hooks.
func (s *Stream[T]) Close() error {
	chain := s.join()
	for _, st := range chain {
		st.closer <- struct{}{}
		defer func() { <-st.closer }()
	}

	var d discards
	defer func() { // also if a hook calls runtime.Goexit
		for _, st := range chain {
			st.fault.Load().raise()
		}
		if d.panicked != nil {
			panic(d.panicked)
		}
	}()
	s.connect(&d, nil)
	s.drain(&d)
	if err := d.err(); err != nil {
		s.closeErr = err
	}
	d.run()
	return s.closeErr
}
