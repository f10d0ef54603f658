package stream

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// Batch returns a stream of the values of s, grouped into slices. A batch is never empty,
// and its receiver may keep or change it. A batch is ready when it has size values, or
// when the duration wait has passed since its first value was taken from s. If wait is 0,
// only the size counts. When s returns an error, including io.EOF, a partial batch is
// delivered before that error.
//
// Batch panics if size is less than 1 or wait is negative.
func Batch[T any](s *Stream[T], size int, wait time.Duration) *Stream[[]T] {
	arg.NotNil("stream.Batch", "s", s == nil)
	arg.Positive("stream.Batch", "size", size)
	arg.NotNegative("stream.Batch", "wait", wait)
	out := newStream[[]T](context.Background(), registry.DescribeAs("stream.Batch"), &s.stage)
	out.src = &batchProducer[T]{stage: &out.stage, in: s, size: size, wait: wait}
	return out
}

type batchProducer[T any] struct {
	stage *stage
	in    *Stream[T]
	size  int
	wait  time.Duration

	partial  []result[T] // the batch being filled
	start    time.Time   // when partial got its first value, if wait is not 0
	nextErr  result[[]T] // an error to deliver after partial
	sizeHint int         // the length of the last batch

	route     func([]T) // where discarded values go, after being grouped again
	discarded []T
}

// A batchOrigin keeps its own record of a batch's values, because a Map's function may
// change the slice before it fails.
type batchOrigin[T any] struct {
	producer *batchProducer[T]
	parts    []result[T]
}

func (p *batchProducer[T]) timerRunning() bool { return p.wait > 0 && len(p.partial) > 0 }

func (p *batchProducer[T]) timeLeft() time.Duration { return p.wait - time.Since(p.start) }

func (p *batchProducer[T]) add(r result[T]) {
	if r.err != nil {
		p.nextErr = convertError[[]T](r)
		return
	}
	if len(p.partial) == 0 {
		p.partial = make([]result[T], 0, p.sizeHint)
		if p.wait > 0 {
			p.start = time.Now()
		}
	}
	p.partial = append(p.partial, r)
}

// takeReady returns the batch or the error that is ready, if there is one.
func (p *batchProducer[T]) takeReady() (r result[[]T]) {
	switch failed := p.nextErr.ok(); {
	case failed && p.stage.stopped():
		return finalError[[]T](p.stage.stopReason()) // Close discards the partial batch
	case failed && len(p.partial) == 0:
		r, p.nextErr = p.nextErr, r
	case failed, len(p.partial) == p.size, p.timerRunning() && p.timeLeft() <= 0:
		r.v, r.resultInfo = make([]T, len(p.partial)), &resultInfo[[]T]{from: &batchOrigin[T]{p, p.partial}}
		for i, part := range p.partial {
			r.v[i] = part.v
		}
		p.partial, p.sizeHint = nil, len(p.partial)
	}
	return r
}

func (p *batchProducer[T]) try() (result[[]T], <-chan struct{}) {
	for {
		if batch := p.takeReady(); batch.ok() {
			return batch, nil
		}
		r, wait := p.in.try()
		if !r.ok() {
			if p.timerRunning() {
				wait = nil // only a pending pull can also wait for the timer
			}
			return result[[]T]{}, wait
		}
		p.add(r)
	}
}

func (p *batchProducer[T]) pull(ctx context.Context) result[[]T] {
	var timer *time.Timer
	for {
		if batch := p.takeReady(); batch.ok() || ctx.Err() != nil {
			return batch
		}
		if !p.timerRunning() {
			if r := p.in.pull(ctx); r.ok() {
				p.add(r)
			}
			continue
		}
		// Pulling with a deadline would need no goroutine, but it would cancel a slow
		// source's work at the end of every batch.
		r, wait := p.in.poll()
		if r.ok() {
			p.add(r)
			continue
		}
		if timer == nil {
			timer = time.NewTimer(p.timeLeft())
			defer timer.Stop()
		}
		await.Parking(ctx)
		select {
		case <-wait: // also closed when the chain stops
		case <-timer.C:
		case <-ctx.Done():
			return result[[]T]{}
		}
	}
}

func (p *batchProducer[T]) routeDiscards(d *discardPlan, route func([]T)) {
	if p.route = route; route == nil {
		p.in.routeDiscards(d, nil)
		return
	}
	p.in.routeDiscards(d, func(v T) {
		if p.discarded = append(p.discarded, v); len(p.discarded) == p.size {
			p.flushDiscarded()
		}
	})
}

func (p *batchProducer[T]) drain(d *discardPlan) {
	for _, part := range p.partial {
		part.from.discard(d, part.v)
	}
	p.partial = nil
	p.nextErr.drop(d)
	p.in.drain(d)
	p.flushDiscarded()
}

func (p *batchProducer[T]) flushDiscarded() {
	if len(p.discarded) > 0 {
		p.route(p.discarded)
		p.discarded = nil
	}
}

// discard discards each value of the batch separately. Values that find no hook before
// the Batch are grouped again for the hook after it.
func (o *batchOrigin[T]) discard(d *discardPlan, _ []T) {
	for _, part := range o.parts {
		part.from.discard(d, part.v)
	}
	o.producer.flushDiscarded()
}
