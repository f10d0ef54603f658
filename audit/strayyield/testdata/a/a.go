package a

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

func bare(ctx context.Context, p *pool.Pool) {
	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
		go func() {
			pool.Yield(ctx) // want "pool.Yield is called for a job from another goroutine"
		}()
		go pool.Yield(ctx) // want "another goroutine"
		return 0, nil
	})
}

func offload(ctx context.Context) error {
	_, err := pool.Blocking(ctx, func(context.Context) (int, error) { return 0, nil }) // want "pool.Blocking is called"
	return err
}

type batch struct{ parts int }

func (b *batch) run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for range b.parts {
		g.Go(func() error { return offload(ctx) })
	}
	return g.Wait()
}

func throughMethod(ctx context.Context, p *pool.Pool, b *batch) {
	pool.Submit(ctx, p, future.Void(b.run))
}

func MeantForAJob(ctx context.Context) error {
	var wg sync.WaitGroup
	wg.Go(func() {
		pool.Yield(ctx) // want "another goroutine"
	})
	wg.Wait()
	return pool.Yield(ctx)
}

func AlsoMeantForAJob(ctx context.Context) {
	go func() {
		pool.Yield(ctx) // want "another goroutine"
	}()
}

func crunch(ctx context.Context) (int, error) { return 0, pool.Yield(ctx) }

func innocent(ctx context.Context, p *pool.Pool) {
	go crunch(ctx)
	go pool.Do(ctx, p, crunch)
	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
		t := future.Go(ctx, crunch)
		defer t.Stop()
		go pool.Do(context.WithoutCancel(ctx), p, func(ctx context.Context) (int, error) { return crunch(ctx) })
		future.Run(ctx, func(_ context.Context, s *future.Scope) error {
			s.Go(func(ctx context.Context) error { return pool.Yield(ctx) })
			return nil
		})
		func() { crunch(ctx) }()
		return crunch(ctx)
	})
}

func strayInInlineJob(ctx context.Context, p *pool.Pool) (int, error) {
	return pool.Inline(ctx, p, func(ctx context.Context) (int, error) {
		go pool.Yield(ctx) // want "from another goroutine"
		return 0, pool.Yield(ctx)
	})
}
