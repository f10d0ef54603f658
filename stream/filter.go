package stream

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// filterBurst is how many values a poll rejects before it gives the other cases
// of a select a turn.
const filterBurst = 256

// Filter returns a stream of the values of s for which keep is true. Errors pass
// through. keep sees each value once, one at a time, and must not block.
//
// A rejected value is keep's to dispose of: it goes to no hook.
func Filter[T any](s *Stream[T], keep func(T) bool) *Stream[T] {
	arg.NotNil("stream.Filter", "s", s == nil)
	arg.NotNil("stream.Filter", "keep", keep == nil)
	out := newStream[T](context.Background(), &s.stage)
	out.src = &filterProducer[T]{in: s, keep: keep}
	return out
}

type filterProducer[T any] struct {
	in     *Stream[T]
	keep   func(T) bool
	judged pulled[T] // while keep runs, and for good if it does not return
}

// passes is false only for a value that keep rejects.
func (p *filterProducer[T]) passes(r pulled[T]) bool {
	if !r.ok() || r.err != nil {
		return true
	}
	p.judged = r
	kept := p.keep(r.v)
	p.judged = pulled[T]{}
	return kept
}

func (p *filterProducer[T]) try() (pulled[T], <-chan struct{}) {
	for range filterBurst {
		if r, wait := p.in.try(); p.passes(r) {
			return r, wait
		}
	}
	return pulled[T]{}, await.Closed()
}

func (p *filterProducer[T]) pull(ctx context.Context) pulled[T] {
	for ctx.Err() == nil { // stopping a stage stops its input too
		if r := p.in.pull(ctx); p.passes(r) {
			return r
		}
	}
	return pulled[T]{}
}

func (p *filterProducer[T]) connect(d *discards, route func(T)) { p.in.connect(d, route) }

func (p *filterProducer[T]) drain(d *discards) {
	p.judged.drop(d)
	p.in.drain(d)
}
