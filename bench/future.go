package main

import (
	"context"
	"sync/atomic"

	conc "github.com/sourcegraph/conc/pool"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
)

const (
	scopeTasks = 1000
	mapItems   = 100_000
	mapLimit   = 4
)

func futureRows() []row {
	return []row{{
		name: "Go, Await, Stop", belay: oneTask(return42),
		peers: []peer{{"errgroup.WithContext", oneTaskErrgroup(return42)}},
	}, {
		name: "Go, Await, Stop; the task calls Done", belay: oneTask(return42UnlessDone),
		peers: []peer{{"errgroup.WithContext", oneTaskErrgroup(return42UnlessDone)}},
	}, {
		name: "Run with 1,000 tasks", belay: manyTasks(runScope),
		peers: []peer{{"errgroup", manyTasks(runErrgroup)}, {"conc", manyTasks(runConc)}},
	}, {
		name: "Go, Await, Stop; inspect is on", belay: withInspect(oneTask(return42)),
		peers: []peer{{"inspect off", oneTask(return42)}},
	}, {
		name: "Run with 1,000 tasks; inspect is on", belay: withInspect(manyTasks(runScope)),
		peers: []peer{{"inspect off", manyTasks(runScope)}},
	}, {
		name: "Map, 100,000 small items, limit 4", belay: mapAll(future.Map[int, int]),
		peers: []peer{{"errgroup.SetLimit", mapAll(mapErrgroup)}},
	}}
}

// withInspect returns a trial that runs t while package inspect lists tasks.
func withInspect(t trial) trial {
	return func(ctx context.Context, m *meter, n int) {
		defer inspect.Start()()
		m.start()
		t(ctx, m, n)
	}
}

func return42(context.Context) (int, error) { return 42, nil }

func return42UnlessDone(ctx context.Context) (int, error) {
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	default:
		return 42, nil
	}
}

func double(_ context.Context, v int) (int, error) { return 2 * v, nil }

func oneTask(fn future.Func[int]) trial {
	return func(ctx context.Context, _ *meter, n int) {
		for range n {
			t := future.Go(ctx, fn)
			expect(must(t.Await(ctx)), 42)
			t.Stop()
		}
	}
}

func oneTaskErrgroup(fn future.Func[int]) trial {
	return func(ctx context.Context, _ *meter, n int) {
		for range n {
			g, ctx := errgroup.WithContext(ctx)
			var v int
			g.Go(func() (err error) {
				v, err = fn(ctx)
				return err
			})
			check(g.Wait())
			expect(v, 42)
		}
	}
}

type step = func(context.Context) error

// manyTasks has every side start the same function 1,000 times, so that none of
// them allocates a closure for each task.
func manyTasks(run func(context.Context, step) error) trial {
	return func(ctx context.Context, _ *meter, n int) {
		var ran atomic.Int64
		fn := func(context.Context) error {
			ran.Add(1)
			return nil
		}
		for range n {
			check(run(ctx, fn))
		}
		expect(ran.Load(), int64(n)*scopeTasks)
	}
}

func runScope(ctx context.Context, fn step) error {
	return future.Run(ctx, func(_ context.Context, s *future.Scope) error {
		for range scopeTasks {
			s.Go(fn)
		}
		return nil
	})
}

func runErrgroup(ctx context.Context, fn step) error {
	g, ctx := errgroup.WithContext(ctx)
	bound := func() error { return fn(ctx) }
	for range scopeTasks {
		g.Go(bound)
	}
	return g.Wait()
}

func runConc(ctx context.Context, fn step) error {
	p := conc.New().WithContext(ctx).WithCancelOnError().WithFirstError()
	for range scopeTasks {
		p.Go(fn)
	}
	return p.Wait()
}

type transform = func(context.Context, int) (int, error)

func mapAll(mapper func(context.Context, []int, int, transform) ([]int, error)) trial {
	return func(ctx context.Context, m *meter, n int) {
		in := make([]int, mapItems)
		for i := range in {
			in[i] = i
		}
		m.start()
		for range n {
			out := must(mapper(ctx, in, mapLimit, double))
			expect(out[mapItems-1], 2*(mapItems-1))
		}
	}
}

func mapErrgroup(ctx context.Context, in []int, limit int, fn transform) ([]int, error) {
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(limit)
	out := make([]int, len(in))
	for i, v := range in {
		g.Go(func() (err error) {
			out[i], err = fn(ctx, v)
			return err
		})
	}
	return out, g.Wait()
}
