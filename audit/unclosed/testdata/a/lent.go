package a

import (
	"context"
	"net/http"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

func mapOn(ctx context.Context, p *pool.Pool, src *stream.Stream[int]) error {
	out := stream.Batch(stream.Map(ctx, src, 2, func(ctx context.Context, _ int) (int, error) {
		return pool.Do(ctx, p, work)
	}), 10, 0)
	defer out.Close()
	_, err := out.Next(ctx)
	return err
}

func lentToAnOperator(ctx context.Context, srcs *stream.Queue[*stream.Stream[int]]) error {
	p := pool.New(pool.Config{}) // want "pool"
	s := future.NewScope(ctx)
	defer s.Close()
	return sel.Loop(ctx, sel.On(srcs, func(src *stream.Stream[int], err error) error {
		s.Go(func(ctx context.Context) error { return mapOn(ctx, p, src) })
		return err
	}))
}

func lentAndClosed(ctx context.Context, src *stream.Stream[int]) error {
	p := pool.New(pool.Config{})
	defer p.Close()
	return mapOn(ctx, p, src)
}

func capturedByAFilter(ctx context.Context, src *stream.Stream[int]) {
	other := stream.New(ctx, work) // want "stream"
	stream.Filter(src, func(int) bool {
		_, err := other.Next(ctx)
		return err == nil
	}).Close()
}

func closedByAFilter(ctx context.Context, src *stream.Stream[int]) {
	other := stream.New(ctx, work)
	stream.Filter(src, func(int) bool { return other.Close() == nil }).Close()
}

type Stage struct{ Pool *pool.Pool }

func (s *Stage) apply(ctx context.Context, _ int) (int, error) { return pool.Do(ctx, s.Pool, work) }

func (s *Stage) last(context.Context, int) (int, error) { return 0, s.Pool.Close() }

func lentInAMethodValue(ctx context.Context, src *stream.Stream[int]) {
	s := &Stage{pool.New(pool.Config{})} // want "pool"
	stream.MapUnordered(ctx, src, 2, s.apply).Close()
}

func closedInAMethodValue(ctx context.Context, src *stream.Stream[int]) {
	s := &Stage{pool.New(pool.Config{})}
	stream.MapUnordered(ctx, src, 2, s.last).Close()
}

func lentToGoroutines(ctx context.Context) {
	s := Stage{pool.New(pool.Config{})} // want "pool"
	var wg sync.WaitGroup
	wg.Go(func() { s.apply(ctx, 1) })
	wg.Wait()
}

func keptByAHandler(mux *http.ServeMux) {
	p := pool.New(pool.Config{})
	mux.HandleFunc("/", func(_ http.ResponseWriter, r *http.Request) { pool.Do(r.Context(), p, work) })
}

func keptByTheResult(ctx context.Context, src *stream.Stream[int]) *stream.Stream[int] {
	s := &Stage{pool.New(pool.Config{})}
	return stream.Map(ctx, src, 2, s.apply)
}
