package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// Until returns a stream that follows s until ctx ends. It then stops pulling
// from s and gives io.EOF, so that the streams after it drain where a
// cancellation would have cut them short.
//
// A pull in progress is canceled; if it got a value all the same, that value
// comes before io.EOF. What s itself holds stays there until Close, so put Until
// right after the source.
func Until[T any](ctx context.Context, s *Stream[T]) *Stream[T] {
	arg.NotNil("stream.Until", "ctx", ctx == nil)
	arg.NotNil("stream.Until", "s", s == nil)
	out := newStream[T](ctx, &s.stage)
	out.atEnd = io.EOF
	out.src = &untilProducer[T]{stage: &out.stage, in: s}
	return out
}

type untilProducer[T any] struct {
	stage *stage
	in    *Stream[T]
}

// try keeps the input's channel to itself, since the end of ctx would not close it.
func (p *untilProducer[T]) try() (pulled[T], <-chan struct{}) {
	r, _ := p.in.try()
	return p.outcome(r), nil
}

func (p *untilProducer[T]) pull(ctx context.Context) pulled[T] {
	return p.outcome(p.in.pull(p.stage.within(ctx)))
}

// outcome gives io.EOF in place of an error that only reports the end of ctx,
// which an input under the same context may be the first to notice.
func (p *untilProducer[T]) outcome(r pulled[T]) pulled[T] {
	if r.ok() && r.last && !p.stage.stopped() && await.IsOnlyCancellation(p.stage.parent, r.err) {
		return lastPull[T](io.EOF)
	}
	return r
}

func (p *untilProducer[T]) connect(d *discards, route func(T)) { p.in.connect(d, route) }

func (p *untilProducer[T]) drain(d *discards) { p.in.drain(d) }
