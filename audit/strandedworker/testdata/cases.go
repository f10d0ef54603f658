package cases

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/stream"
)

type printer struct {
	ctx   context.Context
	pages chan string
	print func(string)
}

func newPrinter(ctx context.Context, print func(string)) *printer {
	p := &printer{ctx, make(chan string), print}
	go p.work()
	return p
}

func (p *printer) work() {
	for page := range p.pages { // want "never ends"
		p.print(page)
	}
}

func (p *printer) Add(page string) {
	select {
	case p.pages <- page:
	case <-p.ctx.Done():
	}
}

type closable[T any] struct {
	ctx   context.Context
	items chan T
}

func newClosable[T any](ctx context.Context, use func(T)) *closable[T] {
	c := &closable[T]{ctx, make(chan T)}
	go func() {
		for item := range c.items {
			use(item)
		}
	}()
	return c
}

func (c *closable[T]) Ended() <-chan struct{} { return c.ctx.Done() }
func (c *closable[T]) Close()                 { close(c.items) }

type stoppable struct {
	ctx  context.Context
	jobs chan func()
}

func (s *stoppable) Start() {
	go func() {
		for {
			job := <-s.jobs
			if job == nil {
				return
			}
			job()
		}
	}()
}

func (s *stoppable) Wait() { <-s.ctx.Done(); s.jobs <- nil }

func feederLeaves(ctx context.Context, xs []int, use func(int)) error {
	in := make(chan int)
	go func() {
		for x := range in { // want "never ends"
			use(x)
		}
	}()
	for _, x := range xs {
		select {
		case in <- x:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	close(in)
	return nil
}

func feederCloses(ctx context.Context, xs []int, use func(int)) {
	in := make(chan int)
	defer close(in)
	go func() {
		for x := range in {
			use(x)
		}
	}()
	for _, x := range xs {
		select {
		case in <- x:
		case <-ctx.Done():
			return
		}
	}
}

func plainReceive(ctx context.Context, in <-chan int) *stream.Stream[int] {
	return stream.New(ctx, func(context.Context) (int, error) {
		n, ok := <-in // want "ignores the context that stream.New gives"
		if !ok {
			return 0, io.EOF
		}
		return n, nil
	})
}

func watchesItsContext(ctx context.Context, in <-chan int) *stream.Stream[int] {
	return stream.New(ctx, func(ctx context.Context) (int, error) {
		select {
		case n := <-in:
			return n, nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	})
}

type flusher struct {
	ctx  context.Context
	wake chan struct{}
}

func newFlusher(ctx context.Context, flush func()) *flusher {
	f := &flusher{ctx, make(chan struct{}, 1)}
	go func() {
		for {
			<-f.wake // want "never ends"
			flush()
		}
	}()
	return f
}

func (f *flusher) request() error {
	if err := f.ctx.Err(); err != nil {
		return err
	}
	f.wake <- struct{}{}
	return nil
}

type limited struct {
	ctx    context.Context
	tokens chan struct{}
}

func (l *limited) returnsItsToken(work func()) {
	go func() {
		for {
			select {
			case l.tokens <- struct{}{}:
			case <-l.ctx.Done():
				return
			}
			work()
			<-l.tokens
		}
	}()
}

func newLimited(ctx context.Context) *limited { return &limited{ctx, make(chan struct{}, 4)} }

type runner struct {
	stopped bool
	running sync.WaitGroup
}

// A receiver can be left here, but because of the flag and not of a cancel.
func (r *runner) sendsWhetherCanceledOrNot(ctx context.Context, task func(context.Context) error) {
	r.stopped = false
	r.start(ctx, task)
	r.running.Wait()
	r.stopped = true
	r.start(ctx, task)
	r.running.Wait()
}

func (r *runner) start(ctx context.Context, task func(context.Context) error) {
	result := make(chan error)
	r.running.Add(1)
	go func() {
		defer r.running.Done()
		if !r.stopped {
			result <- task(ctx)
		}
	}()
	go func() { println(<-result) }()
}
