package stream

import (
	"context"
	"io"
	"iter"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// A Stream is a sequence of values that one consumer pulls one at a time. It is made
// by [New], [FromChan], [FromSeq], [FromBlocking], a [Reader], a [Watch], a [Broadcast],
// or an operator such as [Map]. The zero value is not usable.
//
// An operator becomes the consumer of the stream that it is given. So pull only from
// the last stream of a chain, and close that one. Until it is closed, the chain may
// hold goroutines, values, or a panic that has not been passed on.
//
// Calls of Next and Poll must not overlap, and panic if they do. The other methods may
// be called from any goroutine.
//
// # Errors
//
// A stream ends permanently on io.EOF, when the context given to its constructor is
// done, on an error from the function of Map or FromBlocking, and on any error of a Reader
// but the two that [Reader.Lines] names. Every later pull returns the same error, from
// that stream and from the streams after it in the chain.
//
// Any other error is returned once, and the stream continues with the next pull.
// [Stream.Exhausted] reports which of the two happened.
//
// # Pending pulls
//
// Poll, [Batch] and [Merge] may leave one pull running in the background on a source.
// The stream keeps the value that this pull receives for the next call of Next, Poll or
// Close, so other receivers of the same source cannot get it. If a queue or a channel
// has several receivers, select on it directly and not through a stream.
//
// # Panics
//
// A panic in any function of a chain stops the whole chain at once. The current or
// next call of Next or Close waits for the chain's goroutines, and then panics with a
// *future.PanicError. Poll returns a channel until those goroutines have exited, and
// then panics in the same way. Only one call panics: later pulls return the
// PanicError as an error, and Close still runs the hooks. Only Close interrupts and waits
// for a pending recv of [FromBlocking].
//
// If a function of the chain calls [runtime.Goexit], the stream ends with an error.
// Unless that function is Map's, the consumer's goroutine may exit as well.
type Stream[T any] struct {
	stage
	src       producer[T]
	hook      atomic.Pointer[func(T)]
	valueInfo resultInfo[T] // shared by the values that s itself produces
	exhausted atomic.Bool

	// Only the call in progress uses these: see invariant 1 of stage.
	end     result[T]
	pending *pendingPull[T]

	route    func(T) // where Close sends a discarded value, or nil; guarded by closeLock
	closeErr error   // guarded by closeLock
}

// newStream returns a stream that consumes inputs and ends when ctx is done. The
// caller must set its src. origin may be nil if the stream never starts a goroutine.
func newStream[T any](ctx context.Context, origin *registry.Origin, inputs ...*stage) *Stream[T] {
	s := new(Stream[T])
	s.init(ctx, origin, inputs)
	s.valueInfo.from = s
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
	if r.final {
		s.markExhausted(s.panicked.Load())
	}
	return r.v, r.err
}

// Poll is like [Stream.Next], but does not wait, so a stream can be a case of a select
// in package sel. If no result is ready, Poll returns a channel that is closed when it
// is worth polling again, and may leave one pull running in the background.
func (s *Stream[T]) Poll() (T, <-chan struct{}, error) {
	var zero T
	r, wait := s.poll()
	if !r.ok() {
		return zero, wait, nil
	}
	if r.final {
		f := s.panicked.Load()
		if f != nil && !f.joined.IsSet() {
			return zero, f.joined.Chan(), nil // the next poll gets a final result again
		}
		s.markExhausted(f)
	}
	return r.v, nil, r.err
}

// markExhausted is called before the final result is delivered. It passes on the panic
// p, which may be nil.
func (s *Stream[T]) markExhausted(p *chainPanic) {
	s.exhausted.Store(true)
	p.repanic()
}

// Exhausted reports whether the stream has nothing new to return, because a pull has
// returned the error that ended it, or because it has been closed.
func (s *Stream[T]) Exhausted() bool { return s.exhausted.Load() }

// All returns an iterator over the results of [Stream.Next]. The iteration stops at
// io.EOF, which it does not yield, or after yielding any other error. It does not
// close s. So after a break, or after an error that did not end the stream, another
// range loop continues from the same place.
//
// # Cancel safety
//
// Each step is a call of Next. If ctx is canceled, All yields that error and loses
// nothing.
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

// OnDiscard sets the hook for values that were taken but not delivered, and returns s.
// It replaces any earlier hook of s. Hooks are called only once the stream is closed, and
// [Stream.Close] describes which hook gets which value. Values that need no cleanup need
// no hook.
func (s *Stream[T]) OnDiscard(fn func(T)) *Stream[T] {
	arg.NotNil("stream.Stream.OnDiscard", "fn", fn == nil)
	s.hook.Store(&fn)
	return s
}

// Close stops s and every stream before it in the chain, and waits for their
// goroutines. A pull in progress returns its value if it already has one, and
// otherwise [ErrClosed]. Values that no stream has taken stay in their channel, queue
// or Reader.
//
// Each value that was taken from a source but not delivered is passed to exactly one
// hook that was set with [Stream.OnDiscard]. The hooks run one at a time, on the
// caller's goroutine.
//
//   - A value goes to the hook of the stream that produced it. That is either a
//     source, or the [Map] that returned it. If Map's function failed on an input, or
//     did not finish with it, that input counts as not delivered.
//   - If that stream has no hook, the value goes to the first hook among the streams
//     after it, up to but not including the next Map. If that hook is on or after a
//     [Batch], it gets the value as part of a batch, which may be a partial one.
//   - If there is no such hook, the value is counted in a [*DiscardError], which Close
//     returns.
//
// Errors that no pull has returned are dropped, with one exception. If a function was
// canceled, and returned its context's error joined to another error, such as that of
// a failed rollback, Close returns that error too.
//
// If a hook panics, the other hooks still run, and Close then panics with a
// *future.PanicError.
//
// Close may be called more than once, and from any goroutine, but not from the chain's
// own functions and hooks. A second call waits for the first and returns the same
// error.
//
// # Cancel safety
//
// Close takes no context. It always waits for the functions and the hooks, except that it
// returns [ErrStuck] if those of [FromBlocking] take more than one second.
func (s *Stream[T]) Close() error {
	chain := s.join(streamClosed.Here())
	lockChain(chain)
	defer unlockChain(chain)

	var d discardPlan
	defer func() { // this also runs if a hook calls runtime.Goexit
		for _, st := range chain {
			st.panicked.Load().repanic()
		}
		if d.panicked != nil {
			panic(d.panicked)
		}
	}()
	if stuck := endBlockingCalls(chain, s); stuck {
		d.reportOnClose = append(d.reportOnClose, ErrStuck)
	}
	s.routeDiscards(&d, nil)
	s.drain(&d)
	if err := d.err(); err != nil {
		s.closeErr = err
	}
	d.run()
	return s.closeErr
}
