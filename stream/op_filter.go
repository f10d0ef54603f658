package stream

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// maxRejectsPerPoll is how many values one poll may reject before it lets the other
// cases of a select run.
const maxRejectsPerPoll = 256

// Filter returns a stream of the values of s for which keep returns true. Errors from s
// are passed on. keep is called once for each value, one call at a time, and must not
// block.
//
// A rejected value is not passed to any hook, so keep must clean it up if that is needed.
func Filter[T any](s *Stream[T], keep func(T) bool) *Stream[T] {
	arg.NotNil("stream.Filter", "s", s == nil)
	arg.NotNil("stream.Filter", "keep", keep == nil)
	out := newStream[T](context.Background(), registry.DescribeAs("stream.Filter"), &s.stage)
	out.src = &filterProducer[T]{in: s, keep: keep}
	return out
}

type filterProducer[T any] struct {
	in      *Stream[T]
	keep    func(T) bool
	current result[T] // set while keep runs, so that Close finds it if keep panics
}

// passes reports false if r is a value that keep rejects, and otherwise true.
func (p *filterProducer[T]) passes(r result[T]) bool {
	if !r.ok() || r.err != nil {
		return true
	}
	p.current = r
	kept := p.keep(r.v)
	p.current = result[T]{}
	return kept
}

func (p *filterProducer[T]) try() (result[T], <-chan struct{}) {
	for range maxRejectsPerPoll {
		if r, wait := p.in.try(); p.passes(r) {
			return r, wait
		}
	}
	return result[T]{}, await.Closed()
}

func (p *filterProducer[T]) pull(ctx context.Context) result[T] {
	for ctx.Err() == nil { // stopping a stage stops its input too
		if r := p.in.pull(ctx); p.passes(r) {
			return r
		}
	}
	return result[T]{}
}

func (p *filterProducer[T]) routeDiscards(d *discardPlan, route func(T)) {
	p.in.routeDiscards(d, route)
}

func (p *filterProducer[T]) drain(d *discardPlan) {
	p.current.drop(d)
	p.in.drain(d)
}
