package cases

import (
	"context"
	"errors"
	"io"
	"iter"
)

var (
	origin      func(any)
	reached     func()
	left, right func() *int
)

type box[T any] struct{ v, other T }

func (b box[T]) get() T { return b.v }

func identity[T any](v T) T { return v }

func values(ctx context.Context, either bool) {
	origin(identity(left()))                 // want "from left$"
	origin(box[*int]{left(), right()}.get()) // want "from left$"
	origin(append([]*int{}, right())[0])     // want "from .*right$"

	ch := make(chan box[*int], 1)
	go func() { ch <- box[*int]{v: right()} }()
	origin((<-ch).v) // want "from right$"

	captured := left()
	show := func() *int { return captured }
	origin(show()) // want "from left$"
	captured = right()
	origin(show()) // want "from right$"
	if either {
		captured = left()
	}
	origin(show()) // want "from left right$"
}

func wait(ctx context.Context, ready chan int) error {
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func paths(ctx context.Context, ready chan int, verbose bool) {
	err := wait(ctx, ready)
	if verbose {
		println()
	}
	if err == nil || errors.Is(err, io.EOF) {
		reached()
		return
	}
	reached() // want "canceled, forced true"
	if len(ready) > 0 {
		reached() // want "canceled, forced false"
	}
}

func deferred(ctx context.Context, ready chan int) (err error) {
	defer func() {
		if err == nil {
			reached()
		} else {
			reached() // want "canceled, forced true"
		}
	}()
	return wait(ctx, ready)
}

// The rest must merely not upset the model.

type list struct{ next *list }

func init() { go func() { select {} }() }

func _(context.Context) {}

var literal = func(ctx context.Context) { <-ctx.Done() }

func oddities[C ~chan E, E any, P ~*list](ctx context.Context, c C, p P, seq iter.Seq2[int, E]) {
	var self func()
	self = func() { self() }
	defer self()
	defer recover()
	for l := (*list)(p); l != nil; l = l.next {
		l.next = l.next.next
	}
	if len(c) > 0 {
		goto inside
	}
again:
	select {
	case <-c:
	case _, ok := <-c:
		_ = ok
	default:
	}
inside:
	for _, e := range seq {
		defer close(c)
		select {
		case c <- e:
			goto again
		case <-ctx.Done():
			return
		}
	}
	oddities(ctx, c, p, seq)
}
