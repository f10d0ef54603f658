package stream

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/stream/internal/seqpull"
)

// holdsNothing completes a producer that has no inputs and keeps no values.
type holdsNothing[T any] struct{}

func (holdsNothing[T]) connect(*discards, func(T)) {}
func (holdsNothing[T]) drain(*discards)            {}

// New returns a stream of what next returns. It ends when next returns io.EOF
// or ctx ends. Any other error from next passes once, and a value beside an
// error is ignored.
//
// next is called only for a pull, one call at a time, and not always on the same
// goroutine. Its context has ctx's values, and ends with ctx, with the pull's
// context, or on Close. next must be all or nothing, as [Queue.Next] is: when
// canceled, it either returns the value that it took, or takes none and returns
// its context's error.
func New[T any](ctx context.Context, next func(context.Context) (T, error)) *Stream[T] {
	arg.NotNil("stream.New", "ctx", ctx == nil)
	arg.NotNil("stream.New", "next", next == nil)
	s := newStream[T](ctx)
	s.src = &funcProducer[T]{out: s, next: next}
	return s
}

type funcProducer[T any] struct {
	holdsNothing[T]
	out  *Stream[T]
	next func(context.Context) (T, error)
}

func (*funcProducer[T]) try() (pulled[T], <-chan struct{}) { return pulled[T]{}, nil }

func (p *funcProducer[T]) pull(ctx context.Context) pulled[T] {
	ctx = p.out.within(ctx)
	v, err := p.next(ctx)
	switch {
	case err == nil:
		return p.out.made(v)
	case await.IsOnlyCancellation(ctx, err): // before io.EOF, which may be the cause
		return pulled[T]{}
	}
	return userFailure[T](ctx, err, err == io.EOF)
}

// FromChan returns a stream of the values received from ch, which ends when ch
// is closed. Closing the stream neither closes nor drains ch. FromChan panics if
// ch is nil.
func FromChan[T any](ch <-chan T) *Stream[T] {
	arg.NotNil("stream.FromChan", "ch", ch == nil)
	s := newStream[T](context.Background())
	s.src = &chanProducer[T]{out: s, ch: ch}
	return s
}

type chanProducer[T any] struct {
	holdsNothing[T]
	out *Stream[T]
	ch  <-chan T
}

func (s *Stream[T]) madeOrEOF(v T, more bool) pulled[T] {
	if !more {
		return lastPull[T](io.EOF)
	}
	return s.made(v)
}

func (p *chanProducer[T]) try() (pulled[T], <-chan struct{}) {
	select {
	case v, more := <-p.ch:
		return p.out.madeOrEOF(v, more), nil
	default:
		return pulled[T]{}, nil
	}
}

func (p *chanProducer[T]) pull(ctx context.Context) pulled[T] {
	if r, _ := p.try(); r.ok() { // far cheaper than the select
		return r
	}
	await.Parking(ctx)
	select {
	case v, more := <-p.ch:
		return p.out.madeOrEOF(v, more)
	case <-ctx.Done():
	case <-p.out.life.Done():
	}
	return pulled[T]{}
}

// FromSeq returns a stream of the values of seq. seq starts on the first pull and
// advances by one value for each; Close stops it. It must not block, since
// nothing could cancel it: use [New] for a source that waits.
//
// seq runs in a goroutine of its own, so the stream may be pulled and closed from
// goroutines that are locked to threads, as the one that runs init functions is.
func FromSeq[T any](seq iter.Seq[T]) *Stream[T] {
	arg.NotNil("stream.FromSeq", "seq", seq == nil)
	s := newStream[T](context.Background())
	s.src = &seqProducer[T]{out: s, seq: seq}
	return s
}

type seqProducer[T any] struct {
	holdsNothing[T]
	out    *Stream[T]
	seq    iter.Seq[T]
	values *seqpull.Iterator[T] // nil before the first pull and after Close
}

func (p *seqProducer[T]) try() (pulled[T], <-chan struct{}) { return p.pull(p.out.life), nil }

func (p *seqProducer[T]) pull(context.Context) pulled[T] {
	if p.values == nil {
		p.values = seqpull.New(p.run)
	}
	return p.out.madeOrEOF(p.values.Next())
}

// run keeps the stack of a panic, which the iterator would pass on without it.
func (p *seqProducer[T]) run(yield func(T) bool) {
	task.Guard(func() { p.seq(yield) }, func(recovered any) {
		if recovered != nil {
			panic(task.Caught[future.PanicError](recovered))
		}
	})
}

func (p *seqProducer[T]) drain(d *discards) {
	if p.values != nil {
		d.calls = append(d.calls, p.values.Stop) // it runs the rest of seq, which is user code
		p.values = nil
	}
}

// A pollable is a source that keeps its values until they are pulled, so that a
// stream over it never leaves a pull pending.
type pollable[T any] struct {
	// poll is sel.Source's Poll. The stream makes one call at a time, and none
	// after it has ended or Close has returned.
	poll func() (T, <-chan struct{}, error)

	// ends tells whether an error from poll ends the stream, or passes once.
	// io.EOF always ends it.
	ends func(error) bool

	// wake closes the channel that poll last returned, if it is still open, so
	// that whoever waits on it learns that the stream was closed. It must not
	// block. It is called once, from any goroutine, after the last poll.
	wake func()
}

// fromPollable returns a stream over src. Closing it only calls src.wake.
func fromPollable[T any](src pollable[T]) *Stream[T] {
	s := newStream[T](context.Background())
	s.src = &pollProducer[T]{out: s, src: src}
	s.wake = src.wake
	return s
}

type pollProducer[T any] struct {
	holdsNothing[T]
	out *Stream[T]
	src pollable[T]
}

func (p *pollProducer[T]) try() (pulled[T], <-chan struct{}) {
	v, wait, err := p.src.poll()
	switch {
	case wait != nil:
		return pulled[T]{}, wait
	case err != nil:
		return failedPull[T](err, err == io.EOF || p.src.ends(err)), nil
	}
	return p.out.made(v), nil
}

func (p *pollProducer[T]) pull(ctx context.Context) pulled[T] {
	for {
		r, wait := p.try()
		if r.ok() {
			return r
		}
		await.Parking(ctx)
		select {
		case <-wait:
			if ctx.Err() == nil && !p.out.stopped() {
				continue
			}
		case <-ctx.Done():
		case <-p.out.life.Done(): // wake comes only after this call has left
		}
		return r
	}
}
