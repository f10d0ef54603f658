package cases

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

type step func(context.Context) error

type crew struct {
	g   *errgroup.Group
	ctx context.Context
}

func newCrew(ctx context.Context) *crew {
	g, ctx := errgroup.WithContext(ctx)
	return &crew{g, ctx}
}

func (c *crew) add(s step)  { c.g.Go(func() error { return s(c.ctx) }) }
func (c *crew) wait() error { return c.g.Wait() }

func inFields(ctx context.Context, a, b step) error {
	c := newCrew(ctx)
	c.add(a)
	if err := c.wait(); err != nil {
		return err
	}
	return b(c.ctx) // want "always canceled"
}

func child(ctx context.Context, a, b step) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return a(ctx) })
	g.Wait()
	slog.InfoContext(ctx, "done", "id", ctx.Value("id"))
	ctx, stop := context.WithTimeout(ctx, time.Second)
	defer stop()
	return b(ctx) // want "always canceled"
}

func rounds(ctx context.Context, steps []step) {
	for _, s := range steps {
		var g *errgroup.Group
		g, ctx = errgroup.WithContext(ctx)
		g.Go(func() error { return s(ctx) }) // want "always canceled"
		g.Wait()
	}
}

func freshRounds(ctx context.Context, steps []step) {
	for _, s := range steps {
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error { return s(ctx) })
		g.Wait()
	}
}

func otherGroup(ctx context.Context, a, b step) error {
	outer, ctx := errgroup.WithContext(ctx)
	inner, innerCtx := errgroup.WithContext(ctx)
	inner.Go(func() error { return a(innerCtx) })
	inner.Wait()
	outer.Go(func() error { return b(ctx) })
	return outer.Wait()
}

func detached(ctx context.Context, a, b step) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return a(ctx) })
	g.Wait()
	return b(context.WithoutCancel(ctx))
}

func request(ctx context.Context, a step, url string) {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return a(ctx) })
	g.Wait()
	req, _ := http.NewRequestWithContext(ctx, "GET", url, nil)
	http.DefaultClient.Do(req) // want "always canceled"
}

type service struct {
	g   *errgroup.Group
	ctx context.Context
}

func (s *service) start(ctx context.Context) { s.g, s.ctx = errgroup.WithContext(ctx) }

func (s *service) finish(last step) error {
	s.g.Wait()
	return last(s.ctx) // want "always canceled"
}

func oneGroup(ctx context.Context, s step) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return s(ctx) })
	return g.Wait()
}

func inCallback(s step) func(context.Context) {
	return func(ctx context.Context) {
		for range 2 {
			oneGroup(ctx, s)
		}
	}
}

func logsTheCause(parent context.Context, work func() error) error {
	g, ctx := errgroup.WithContext(parent)
	g.Go(work)
	err := g.Wait()
	slog.Info("ended", "cause", context.Cause(ctx))
	return err
}
