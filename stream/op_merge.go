package stream

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ring"
)

// Merge returns a stream of the values of all the given streams, as they become ready.
// The values of each input stay in order, and inputs that are ready take turns. The cost
// of a value does not depend on the number of inputs.
//
// The merged stream returns io.EOF once every input has. Any other error that ends an
// input also ends the merged stream. An error that does not end its input is returned
// once. Merge may leave one pull running in the background on each input.
func Merge[T any](streams ...*Stream[T]) *Stream[T] {
	p := &mergeProducer[T]{inputs: make([]mergeInput[T], 0, len(streams))}
	stages := make([]*stage, 0, len(streams))
	given := make(map[*Stream[T]]bool, len(streams))
	for _, s := range streams {
		arg.NotNil("stream.Merge", "a stream", s == nil)
		if given[s] {
			panic("stream.Merge: a stream is given twice")
		}
		given[s] = true
		stages = append(stages, &s.stage)
		p.inputs = append(p.inputs, mergeInput[T]{s: s})
		p.queue.Push(&p.inputs[len(p.inputs)-1])
	}
	out := newStream[T](context.Background(), nil, stages...)
	p.stage, p.unfinished, out.src = &out.stage, len(streams), p
	return out
}

// A mergeProducer implements Merge. Each input that has not ended is in one of three
// places: in queue, with the call that dequeued it, or with a goroutine that waits for
// it and then enqueues it again.
type mergeProducer[T any] struct {
	stage      *stage
	inputs     []mergeInput[T]
	unfinished int // inputs that have not returned io.EOF

	mu       sync.Mutex // guards the fields below
	queue    ring.Buffer[*mergeInput[T]]
	requeued await.Signal
}

type mergeInput[T any] struct {
	s *Stream[T]
	r result[T] // the result that waitFor pulled, if any
}

func (p *mergeProducer[T]) try() (result[T], <-chan struct{}) {
	// Go around at most once, since a goroutine may enqueue an input that has no result.
	for range p.unfinished {
		in, wait := p.dequeue()
		if in == nil {
			return result[T]{}, wait
		}
		r := in.r
		in.r = result[T]{}
		if !r.ok() {
			r, wait = in.s.try()
		}
		switch {
		case !r.ok():
			p.stage.goroutines.Go(func() { p.waitFor(in, wait) })
		case r.final && r.err == io.EOF:
			p.unfinished--
		default:
			p.enqueue(in)
			return r, nil
		}
	}
	if p.unfinished == 0 {
		return finalError[T](io.EOF), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue.Len() > 0 {
		return result[T]{}, await.Closed()
	}
	return result[T]{}, p.requeued.Chan()
}

func (p *mergeProducer[T]) dequeue() (*mergeInput[T], <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queue.Len() == 0 {
		return nil, p.requeued.Chan()
	}
	return p.queue.Pop(), nil
}

func (p *mergeProducer[T]) enqueue(in *mergeInput[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue.Push(in)
	p.requeued.Notify()
}

// waitFor waits until in may be ready, and then enqueues it. It pulls a value only if
// there is no channel to wait on.
func (p *mergeProducer[T]) waitFor(in *mergeInput[T], wait <-chan struct{}) {
	defer p.enqueue(in) // also after a Goexit, which the input will report
	switch lifetime := &p.stage.lifetime; {
	case wait != nil:
		_ = await.Wait(lifetime, wait) // the next try sees either outcome
	case lifetime.Err() == nil:
		in.s.pullListed(&in.r, lifetime, in.s.pull)
	}
}

func (p *mergeProducer[T]) pull(ctx context.Context) result[T] {
	for {
		r, wait := p.try()
		if r.ok() || await.Wait(ctx, wait) != nil || ctx.Err() != nil || p.stage.lifetime.Err() != nil {
			return r
		}
	}
}

func (p *mergeProducer[T]) routeDiscards(d *discardPlan, route func(T)) {
	for i := range p.inputs {
		p.inputs[i].s.routeDiscards(d, route)
	}
}

func (p *mergeProducer[T]) drain(d *discardPlan) {
	for i := range p.inputs {
		p.inputs[i].r.drop(d)
		p.inputs[i].s.drain(d)
	}
}
