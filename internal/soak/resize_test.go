package soak

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

// doOrInline runs job with either Do or Inline, and returns a panic as an error.
func doOrInline(ctx context.Context, e *episode, p *pool.Pool, job future.Func[int]) (int, error) {
	run := pool.Do[int]
	if e.oneIn(2) {
		e.count("calls of Inline", 1)
		run = pool.Inline[int]
	}
	return future.Recover(func(ctx context.Context) (int, error) { return run(ctx, p, job) })(ctx)
}

// resizing changes the size of a busy pool. No more jobs may hold a slot than the
// largest size allows, and at the end every slot must still be usable.
func resizing(ctx context.Context, e *episode) {
	p := pool.New(pool.Config{Workers: 8, Queue: 1 + e.intN(4), Slice: time.Microsecond})
	results, largest := e.ledger("result"), 1+e.intN(4)
	p.Resize(largest)

	var holders, ran atomic.Int64
	job := func(ctx context.Context) (int, error) {
		ran.Add(1)
		for range 1 + e.intN(3) {
			if n := holders.Add(1); n > int64(largest) {
				e.failf("%d jobs hold at most %d slots", n, largest)
			}
			_ = e.maybeDelay(ctx)
			holders.Add(-1)
			if e.oneIn(3) {
				p.Resize(1 + e.intN(largest))
				e.count("resizes", 1)
			}
			if err := yieldOrBlock(ctx, e); err != nil {
				return 0, err
			}
		}
		return results.openNew(), nil
	}
	var clients sync.WaitGroup
	for range 6 {
		clients.Go(func() {
			for range 5 {
				callCtx, stop := e.randomlyCanceled(ctx)
				if id, err := doOrInline(callCtx, e, p, job); e.checkError("a job", err, errInjected, errRandomCancel) {
					results.close(id)
				}
				stop()
			}
		})
	}
	clients.Wait()
	if stats := p.Stats(); stats.Completed != uint64(ran.Load()) || stats.Running+stats.Queued > 0 {
		e.failf("%d jobs ran, but the stats are %+v", ran.Load(), stats)
	}

	// These jobs can finish only if they all hold a slot at once.
	const together = 5
	var arrived atomic.Int32
	everyone := future.NewPromise[int]()
	for range together {
		clients.Go(func() {
			_, err := doOrInline(ctx, e, p, func(ctx context.Context) (int, error) {
				if arrived.Add(1) == together {
					everyone.Resolve(0)
				}
				return everyone.Await(ctx)
			})
			e.checkError("a job that needs a new slot", err)
		})
	}
	_ = e.maybeDelay(ctx)
	p.Resize(together)
	clients.Wait()
	e.checkError("Shutdown", p.Shutdown(ctx))
}

// yieldOrBlock offers the job's slot to others, and sometimes fails or panics.
func yieldOrBlock(ctx context.Context, e *episode) error {
	if e.oneIn(2) {
		return pool.Yield(ctx)
	}
	_, err := pool.Blocking(ctx, future.Void(func(ctx context.Context) error { return e.maybeFail(ctx, 20) }))
	return err
}
