package main

import (
	"context"
	"sync"

	"github.com/alitto/pond/v2"
	"github.com/panjf2000/ants/v2"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

// poolWorkers is below 8, so that 8 callers have to queue on any machine.
const poolWorkers = 2

func poolRows() []row {
	do := func(name string, callers int) row {
		return row{name: name, belay: doJobs(callers, belayPool), peers: []peer{
			{"errgroup.SetLimit", doJobs(callers, errgroupPool)},
			{"ants", doJobs(callers, antsPool)},
		}}
	}
	inline := func(name string, callers int) row {
		return row{name: name, belay: doJobs(callers, belayInlinePool), peers: []peer{
			{"errgroup.SetLimit", doJobs(callers, errgroupPool)},
		}}
	}
	submit := func(name string, batch int) row {
		return row{name: name, belay: submitJobs(batch), peers: []peer{{"pond", submitJobsPond(batch)}}}
	}
	return []row{
		inline("pool.Inline, 1 caller", 1),
		inline("pool.Inline, 8 callers", 8),
		do("pool.Do, 1 caller", 1),
		do("pool.Do, 8 callers", 8),
		submit("pool.Submit and Await", 1),
		submit("pool.Submit of 100, then Await", 100),
	}
}

// A doFunc runs a function on a pool and returns its result.
type doFunc func(context.Context, future.Func[int]) (int, error)

type poolMaker func(workers int) (do doFunc, closePool func())

func belayPool(workers int) (doFunc, func()) {
	p := pool.New(pool.Config{Workers: workers})
	do := func(ctx context.Context, fn future.Func[int]) (int, error) { return pool.Do(ctx, p, fn) }
	return do, func() { check(p.Close()) }
}

func belayInlinePool(workers int) (doFunc, func()) {
	p := pool.New(pool.Config{Workers: workers})
	do := func(ctx context.Context, fn future.Func[int]) (int, error) { return pool.Inline(ctx, p, fn) }
	return do, func() { check(p.Close()) }
}

// A call returns a result from a pool whose jobs cannot return one. It does so in
// the cheapest way: one struct and a WaitGroup, with no channel and no select. So
// unlike Belay's callers, its caller cannot stop waiting while the job is queued.
type call struct {
	done  sync.WaitGroup
	value int
	err   error
}

func newCall() *call {
	c := new(call)
	c.done.Add(1)
	return c
}

func (c *call) run(ctx context.Context, fn future.Func[int]) {
	if c.err = ctx.Err(); c.err == nil {
		c.value, c.err = fn(ctx)
	}
	c.done.Done()
}

func (c *call) wait() (int, error) {
	c.done.Wait()
	return c.value, c.err
}

func errgroupPool(workers int) (doFunc, func()) {
	g := new(errgroup.Group)
	g.SetLimit(workers)
	do := func(ctx context.Context, fn future.Func[int]) (int, error) {
		c := newCall()
		g.Go(func() error {
			c.run(ctx, fn)
			return nil
		})
		return c.wait()
	}
	return do, func() { check(g.Wait()) }
}

func antsPool(workers int) (doFunc, func()) {
	p := must(ants.NewPool(workers))
	do := func(ctx context.Context, fn future.Func[int]) (int, error) {
		c := newCall()
		if err := p.Submit(func() { c.run(ctx, fn) }); err != nil {
			return 0, err
		}
		return c.wait()
	}
	return do, p.Release
}

func pondPool(workers int) (doFunc, func()) {
	p := pond.NewResultPool[int](workers)
	do := func(ctx context.Context, fn future.Func[int]) (int, error) {
		return p.SubmitErr(func() (int, error) { return fn(ctx) }).Wait()
	}
	return do, p.StopAndWait
}

// splitAmong divides n operations among a number of goroutines, and waits for
// them.
func splitAmong(n, goroutines int, work func(n int)) {
	var all sync.WaitGroup
	for i := range goroutines {
		all.Go(func() { work((n + i) / goroutines) })
	}
	all.Wait()
}

func doJobs(callers int, newPool poolMaker) trial {
	return func(ctx context.Context, m *meter, n int) {
		do, closePool := newPool(poolWorkers)
		defer closePool()
		splitAmong(n, callers, func(n int) {
			for range n {
				expect(must(do(ctx, return42)), 42)
			}
		})
		m.stop()
	}
}

func submitJobs(batch int) trial {
	return func(ctx context.Context, m *meter, n int) {
		p := pool.New(pool.Config{Workers: poolWorkers})
		defer p.Close()
		tasks := make([]*future.Task[int], batch)
		for range n {
			for i := range tasks {
				tasks[i] = must(pool.Submit(ctx, p, return42))
			}
			for _, t := range tasks {
				expect(must(t.Await(ctx)), 42)
			}
		}
		m.stop()
	}
}

func submitJobsPond(batch int) trial {
	return func(ctx context.Context, m *meter, n int) {
		p := pond.NewResultPool[int](poolWorkers, pond.WithContext(ctx))
		defer p.StopAndWait()
		job := func() (int, error) { return return42(ctx) }
		tasks := make([]pond.ResultTask[int], batch)
		for range n {
			for i := range tasks {
				tasks[i] = p.SubmitErr(job)
			}
			for _, t := range tasks {
				expect(must(t.Wait()), 42)
			}
		}
		m.stop()
	}
}
