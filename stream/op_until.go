package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// Until returns a stream of the values of s until ctx is done. It then stops pulling
// from s and returns io.EOF. So the streams after it finish the values that they hold,
// which they would not do if they were canceled.
//
// When ctx is done, a pull in progress is canceled. If that pull still gets a value, the
// value is delivered before io.EOF. Values that s itself holds stay there until Close, so
// put Until directly after the source.
func Until[T any](ctx context.Context, s *Stream[T]) *Stream[T] {
	arg.NotNil("stream.Until", "ctx", ctx == nil)
	arg.NotNil("stream.Until", "s", s == nil)
	out := newStream[T](ctx, registry.DescribeAs("stream.Until"), &s.stage)
	out.parentDoneErr = io.EOF
	out.src = &untilProducer[T]{stage: &out.stage, in: s}
	return out
}

type untilProducer[T any] struct {
	stage *stage
	in    *Stream[T]
}

// try does not return the input's channel, because canceling ctx would not close it.
func (p *untilProducer[T]) try() (result[T], <-chan struct{}) {
	r, _ := p.in.try()
	return p.cancelToEOF(r), nil
}

func (p *untilProducer[T]) pull(ctx context.Context) result[T] {
	return p.cancelToEOF(p.in.pull(p.stage.mergeContext(ctx)))
}

// cancelToEOF replaces an error that only reports that ctx is done with io.EOF. An input
// that uses the same context may notice the cancellation first.
func (p *untilProducer[T]) cancelToEOF(r result[T]) result[T] {
	if r.ok() && r.final && !p.stage.stopped() && await.IsOnlyCancellation(p.stage.parent, r.err) {
		return finalError[T](io.EOF)
	}
	return r
}

func (p *untilProducer[T]) routeDiscards(d *discardPlan, route func(T)) { p.in.routeDiscards(d, route) }

func (p *untilProducer[T]) drain(d *discardPlan) { p.in.drain(d) }
