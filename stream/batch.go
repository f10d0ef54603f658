package stream

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// Batch returns a stream of the values of s in slices, which are never empty and
// belong to whoever receives them. A batch is ready when it has size values, or
// wait after its first value was taken from s. A wait of 0 means by size alone.
// A partial batch precedes an error from s, io.EOF included.
//
// Batch panics if size is below 1 or wait is negative.
func Batch[T any](s *Stream[T], size int, wait time.Duration) *Stream[[]T] {
	arg.NotNil("stream.Batch", "s", s == nil)
	arg.Positive("stream.Batch", "size", size)
	arg.NotNegative("stream.Batch", "wait", wait)
	out := newStream[[]T](context.Background(), &s.stage)
	out.src = &batchProducer[T]{stage: &out.stage, in: s, size: size, wait: wait}
	return out
}

type batchProducer[T any] struct {
	stage *stage
	in    *Stream[T]
	size  int
	wait  time.Duration

	open  []pulled[T] // the batch being filled
	start time.Time   // of open, if wait is not 0
	after pulled[[]T] // an error that waits behind the batch before it
	room  int         // to allocate for a batch: the length of the last

	route     func([]T) // for discarded values, once they are a batch again
	discarded []T
}

// A batchOrigin keeps a record of a batch's values that is out of users' reach,
// since a Map's function may sort or cut the slice before it fails.
type batchOrigin[T any] struct {
	maker *batchProducer[T]
	parts []pulled[T]
}

func (p *batchProducer[T]) timed() bool { return p.wait > 0 && len(p.open) > 0 }

func (p *batchProducer[T]) left() time.Duration { return p.wait - time.Since(p.start) }

func (p *batchProducer[T]) add(r pulled[T]) {
	if r.err != nil {
		p.after = passOn[[]T](r)
		return
	}
	if len(p.open) == 0 {
		p.open = make([]pulled[T], 0, p.room)
		if p.wait > 0 {
			p.start = time.Now()
		}
	}
	p.open = append(p.open, r)
}

// ready takes the result that is due, if any.
func (p *batchProducer[T]) ready() (r pulled[[]T]) {
	switch failed := p.after.ok(); {
	case failed && p.stage.stopped():
		return lastPull[[]T](p.stage.stopReason()) // the partial batch is Close's
	case failed && len(p.open) == 0:
		r, p.after = p.after, r
	case failed, len(p.open) == p.size, p.timed() && p.left() <= 0:
		r.v, r.pullLabel = make([]T, len(p.open)), &pullLabel[[]T]{from: &batchOrigin[T]{p, p.open}}
		for i, part := range p.open {
			r.v[i] = part.v
		}
		p.open, p.room = nil, len(p.open)
	}
	return r
}

func (p *batchProducer[T]) try() (pulled[[]T], <-chan struct{}) {
	for {
		if batch := p.ready(); batch.ok() {
			return batch, nil
		}
		r, wait := p.in.try()
		if !r.ok() {
			if p.timed() {
				wait = nil // only a pull can watch the clock too
			}
			return pulled[[]T]{}, wait
		}
		p.add(r)
	}
}

func (p *batchProducer[T]) pull(ctx context.Context) pulled[[]T] {
	var timer *time.Timer
	for {
		if batch := p.ready(); batch.ok() || ctx.Err() != nil {
			return batch
		}
		if !p.timed() {
			if r := p.in.pull(ctx); r.ok() {
				p.add(r)
			}
			continue
		}
		// A pull under a deadline would need no goroutine, but it would throw
		// away a slow source's progress at the end of every batch.
		r, wait := p.in.poll()
		if r.ok() {
			p.add(r)
			continue
		}
		if timer == nil {
			timer = time.NewTimer(p.left())
			defer timer.Stop()
		}
		await.Parking(ctx)
		select {
		case <-wait: // closed on stop too
		case <-timer.C:
		case <-ctx.Done():
			return pulled[[]T]{}
		}
	}
}

func (p *batchProducer[T]) connect(d *discards, route func([]T)) {
	if p.route = route; route == nil {
		p.in.connect(d, nil)
		return
	}
	p.in.connect(d, func(v T) {
		if p.discarded = append(p.discarded, v); len(p.discarded) == p.size {
			p.flush()
		}
	})
}

func (p *batchProducer[T]) drain(d *discards) {
	for _, part := range p.open {
		part.from.discard(d, part.v)
	}
	p.open = nil
	p.after.drop(d)
	p.in.drain(d)
	p.flush()
}

func (p *batchProducer[T]) flush() {
	if len(p.discarded) > 0 {
		p.route(p.discarded)
		p.discarded = nil
	}
}

// discard takes the batch apart. The values that find no hook before the Batch
// come together again after it.
func (o *batchOrigin[T]) discard(d *discards, _ []T) {
	for _, part := range o.parts {
		part.from.discard(d, part.v)
	}
	o.maker.flush()
}
