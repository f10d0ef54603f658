package stream

import (
	"context"
	"io"
	"iter"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/stream/internal/seqpull"
)

// noDiscards is embedded in a producer that has no inputs and holds no values.
type noDiscards[T any] struct{}

func (noDiscards[T]) routeDiscards(*discardPlan, func(T)) {}
func (noDiscards[T]) drain(*discardPlan)                  {}

// New returns a stream of the values that next returns. The stream ends when next
// returns io.EOF or ctx is done. Any other error from next is returned once, and the
// stream continues. A value that next returns together with an error is ignored.
//
// next is called only when the stream is pulled. The calls do not overlap, but may
// come from different goroutines. The context passed to next has ctx's values. It is
// canceled when ctx or the pull's context is, and by Close.
//
// next must not lose a value when it is canceled. Like [Queue.Next], it must either
// return the value that it took, or take none and return its context's error.
func New[T any](ctx context.Context, next func(context.Context) (T, error)) *Stream[T] {
	arg.NotNil("stream.New", "ctx", ctx == nil)
	arg.NotNil("stream.New", "next", next == nil)
	s := newStream[T](ctx, describeFunc(next))
	s.src = &funcProducer[T]{out: s, next: next}
	return s
}

type funcProducer[T any] struct {
	noDiscards[T]
	out  *Stream[T]
	next func(context.Context) (T, error)
}

func (*funcProducer[T]) try() (result[T], <-chan struct{}) { return result[T]{}, nil }

func (p *funcProducer[T]) pull(ctx context.Context) result[T] {
	ctx = p.out.mergeContext(ctx)
	v, err := p.next(ctx)
	switch {
	case err == nil:
		return p.out.valueResult(v)
	case await.IsOnlyCancellation(ctx, err): // checked first, since the cause may be io.EOF
		return result[T]{}
	}
	return userError[T](ctx, err, err == io.EOF)
}

// FromChan returns a stream of the values received from ch, which ends when ch
// is closed. Closing the stream neither closes nor drains ch. FromChan panics if
// ch is nil.
func FromChan[T any](ch <-chan T) *Stream[T] {
	arg.NotNil("stream.FromChan", "ch", ch == nil)
	s := newStream[T](context.Background(), registry.DescribeAs("stream.FromChan"))
	s.src = &chanProducer[T]{out: s, ch: ch}
	return s
}

type chanProducer[T any] struct {
	noDiscards[T]
	out *Stream[T]
	ch  <-chan T
}

func (s *Stream[T]) valueOrEOF(v T, more bool) result[T] {
	if !more {
		return finalError[T](io.EOF)
	}
	return s.valueResult(v)
}

func (p *chanProducer[T]) try() (result[T], <-chan struct{}) {
	select {
	case v, more := <-p.ch:
		return p.out.valueOrEOF(v, more), nil
	default:
		return result[T]{}, nil
	}
}

func (p *chanProducer[T]) pull(ctx context.Context) result[T] {
	if r, _ := p.try(); r.ok() { // much cheaper than the select below
		return r
	}
	await.Parking(ctx)
	select {
	case v, more := <-p.ch:
		return p.out.valueOrEOF(v, more)
	case <-ctx.Done():
	case <-p.out.lifetime.Done():
	}
	return result[T]{}
}

// FromSeq returns a stream of the values of seq. The first pull starts seq, each pull
// advances it by one value, and Close stops it. seq must not block, because nothing
// could cancel it. For a source that waits, use [New].
//
// A [Map] directly after the stream advances seq by several values at a time, within the
// limit on the values that Map holds. Close discards them like any others. If seq panics
// while it is ahead, the panic takes effect when Map reaches that point, or else in Close.
//
// seq runs in a goroutine of its own, so the stream may be pulled and closed from
// goroutines that are locked to threads, such as the one that runs init functions.
func FromSeq[T any](seq iter.Seq[T]) *Stream[T] {
	arg.NotNil("stream.FromSeq", "seq", seq == nil)
	s := newStream[T](context.Background(), nil)
	s.src = &seqProducer[T]{out: s, seq: seq, room: 1}
	return s
}

type seqProducer[T any] struct {
	noDiscards[T]
	out    *Stream[T]
	seq    iter.Seq[T]
	values *seqpull.Iterator[T] // nil before the first pull and after Close

	// room is how many values the consumer could accept, at the time of a pull. Only a Map
	// sets it to more than 1, and then counts the values that are ahead against its limit.
	room int
}

func (p *seqProducer[T]) try() (result[T], <-chan struct{}) { return p.pull(&p.out.lifetime), nil }

func (p *seqProducer[T]) pull(ctx context.Context) result[T] {
	if p.values == nil {
		p.values = seqpull.Start(p.run, p.room)
	}
	return p.out.valueOrEOF(p.values.Next(ctx, p.room))
}

// run calls seq. It records the stack of a panic, which would be lost when the iterator
// passes the panic to another goroutine.
func (p *seqProducer[T]) run(yield func(T) bool) {
	task.Guard(func() { p.seq(yield) }, func(recovered any) {
		if recovered != nil {
			panic(task.AsPanicError[future.PanicError](recovered))
		}
	})
}

func (p *seqProducer[T]) drain(d *discardPlan) {
	if p.values != nil {
		for _, v := range p.values.Pause() {
			p.out.discard(d, v)
		}
		d.calls = append(d.calls, p.values.Stop) // Stop runs user code, so it is treated like a hook
		p.values = nil
	}
}

// A pollSource is a source that keeps its values until they are pulled, so a stream
// over it never needs a pending pull.
type pollSource[T any] struct {
	// poll is like the Poll method of sel.Source. The stream makes one call at a time,
	// and none after it has ended or Close has returned.
	poll func() (T, <-chan struct{}, error)

	// ends reports whether an error from poll ends the stream. If not, the error is
	// returned once. io.EOF always ends the stream.
	ends func(error) bool

	// wake closes the channel that poll last returned, if it is still open, so that a
	// goroutine that waits on it learns that the stream was closed. It must not block.
	// It is called from any goroutine when the stream is stopped, and again after the last
	// call of poll if one was in progress.
	wake func()
}

// fromPollSource returns a stream over src. Closing the stream only calls src.wake.
func fromPollSource[T any](src pollSource[T]) *Stream[T] {
	s := newStream[T](context.Background(), nil)
	s.src = &pollProducer[T]{out: s, src: src}
	s.wake = src.wake
	return s
}

type pollProducer[T any] struct {
	noDiscards[T]
	out *Stream[T]
	src pollSource[T]
}

func (p *pollProducer[T]) try() (result[T], <-chan struct{}) {
	v, wait, err := p.src.poll()
	switch {
	case wait != nil:
		return result[T]{}, wait
	case err != nil:
		return errorResult[T](err, err == io.EOF || p.src.ends(err)), nil
	}
	return p.out.valueResult(v), nil
}

// pull does not wait for lifetime, since each channel adds to the cost of a select. If the
// stage stops after the check below, wake closes the channel that was returned before it.
func (p *pollProducer[T]) pull(ctx context.Context) result[T] {
	for {
		r, wait := p.try()
		if r.ok() || p.out.stopped() || await.Wait(ctx, wait) != nil || ctx.Err() != nil || p.out.stopped() {
			return r
		}
	}
}
