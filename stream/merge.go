package stream

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// Merge returns a stream of the values of all the streams, as they come. Each
// input keeps its order, and those that are ready take turns. The cost of a
// value does not depend on their number.
//
// It gives io.EOF once every input has. An error that passes once in an input
// passes once here, and any other error that ends an input ends the merged
// stream. Merge may leave one pull pending on each input.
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
		p.turns.push(&p.inputs[len(p.inputs)-1])
	}
	out := newStream[T](context.Background(), stages...)
	p.stage, p.live, out.src = &out.stage, len(streams), p
	return out
}

// A mergeProducer has each input that has not ended in one of three hands: in
// turns, with the call that took it from there, or with a goroutine that waits
// for it and then puts it back.
type mergeProducer[T any] struct {
	stage  *stage
	inputs []mergeInput[T]
	live   int // inputs that have not given io.EOF

	mu       sync.Mutex // guards all below
	turns    queueRing[*mergeInput[T]]
	returned await.Signal
}

type mergeInput[T any] struct {
	s *Stream[T]
	r pulled[T] // what the goroutine got, if anything
}

func (p *mergeProducer[T]) try() (pulled[T], <-chan struct{}) {
	// One round at most: a goroutine may put an input back with nothing to give.
	for range p.live {
		in, wait := p.nextTurn()
		if in == nil {
			return pulled[T]{}, wait
		}
		r := in.r
		in.r = pulled[T]{}
		if !r.ok() {
			r, wait = in.s.try()
		}
		switch {
		case !r.ok():
			p.stage.work.Go(func() { p.waitFor(in, wait) })
		case r.last && r.err == io.EOF:
			p.live--
		default:
			p.putBack(in)
			return r, nil
		}
	}
	if p.live == 0 {
		return lastPull[T](io.EOF), nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns.len > 0 {
		return pulled[T]{}, await.Closed()
	}
	return pulled[T]{}, p.returned.Chan()
}

func (p *mergeProducer[T]) nextTurn() (*mergeInput[T], <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.turns.len == 0 {
		return nil, p.returned.Chan()
	}
	return p.turns.pop(), nil
}

func (p *mergeProducer[T]) putBack(in *mergeInput[T]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.turns.push(in)
	p.returned.Notify()
}

// waitFor takes a value from in only if it has no channel to wait on.
func (p *mergeProducer[T]) waitFor(in *mergeInput[T], wait <-chan struct{}) {
	defer p.putBack(in) // also after a Goexit, which the input will report
	switch life := p.stage.life; {
	case wait != nil:
		_ = await.Wait(life, wait) // the next try sees either outcome
	case life.Err() == nil:
		in.r = in.s.pull(life)
	}
}

func (p *mergeProducer[T]) pull(ctx context.Context) pulled[T] {
	for {
		r, wait := p.try()
		if r.ok() || await.Wait(ctx, wait) != nil || ctx.Err() != nil || p.stage.life.Err() != nil {
			return r
		}
	}
}

func (p *mergeProducer[T]) connect(d *discards, route func(T)) {
	for i := range p.inputs {
		p.inputs[i].s.connect(d, route)
	}
}

func (p *mergeProducer[T]) drain(d *discards) {
	for i := range p.inputs {
		p.inputs[i].r.drop(d)
		p.inputs[i].s.drain(d)
	}
}
