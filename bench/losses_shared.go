package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/future"
)

func sharedCallFailures() hazard {
	return hazard{
		name:     "Shared-call failures",
		scenario: "Ten callers share one call, and the first of them gives up; the other nine should not fail",
		usual:    approach{"sync.Once", abandonCalls(onceCall)},
		library:  approach{"singleflight", abandonCalls(singleflightCall)},
		careful:  approach{"DoChan and WithoutCancel", abandonCalls(detachedCall)},
		belay:    approach{"Flight", abandonCalls(flightCall)},
	}
}

// abandonCalls takes a function that makes a doer whose callers share one run.
func abandonCalls(newShared func() doer) func(context.Context, int) (int, int) {
	const others = 9
	return func(ctx context.Context, n int) (int, int) {
		var failed atomic.Int64
		for range n {
			do, began, reply := newShared(), future.NewPromise[int](), future.NewPromise[int]()
			fetch := func(ctx context.Context) (int, error) {
				began.Resolve(0)
				return reply.Await(ctx)
			}
			first := future.Go(ctx, func(ctx context.Context) (int, error) { return do(ctx, fetch) })
			<-began.Done()
			var callers sync.WaitGroup
			for range others {
				callers.Go(func() {
					if _, err := do(ctx, fetch); err != nil {
						failed.Add(1)
					}
				})
			}
			time.Sleep(2 * time.Millisecond) // for them to join
			first.Stop()
			reply.Resolve(42)
			callers.Wait()
		}
		return int(failed.Load()), n * others
	}
}

func onceCall() doer {
	var once sync.Once
	var v int
	var err error
	return func(ctx context.Context, fn future.Func[int]) (int, error) {
		once.Do(func() { v, err = fn(ctx) })
		return v, err
	}
}

func singleflightCall() doer {
	var g singleflight.Group
	return func(ctx context.Context, fn future.Func[int]) (int, error) {
		v, err, _ := g.Do("key", func() (any, error) { return fn(ctx) })
		return v.(int), err
	}
}

// detachedCall fails nobody, but unlike a Flight it cannot stop a run that all have left.
func detachedCall() doer {
	var g singleflight.Group
	return func(ctx context.Context, fn future.Func[int]) (int, error) {
		select {
		case r := <-g.DoChan("key", func() (any, error) { return fn(context.WithoutCancel(ctx)) }):
			return r.Val.(int), r.Err
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func flightCall() doer {
	var f future.Flight[string, int]
	return func(ctx context.Context, fn future.Func[int]) (int, error) { return f.Do(ctx, "key", fn) }
}
