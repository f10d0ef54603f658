package main

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/future"
)

func sharedCallFailures() lossRow {
	return lossRow{
		name:     "Shared-call failures",
		scenario: "Ten callers share one call, and the first of them gives up; the other nine should not fail",
		usual:    approach{"sync.Once", cancelFirstCaller(onceCall)},
		library:  approach{"singleflight", cancelFirstCaller(singleflightCall)},
		careful:  approach{"DoChan and WithoutCancel", cancelFirstCaller(detachedCall)},
		belay:    approach{"Flight", cancelFirstCaller(flightCall)},
	}
}

// cancelFirstCaller has ten callers share one call, cancels the first, and counts
// the others that fail. newShared returns a doFunc whose concurrent callers share
// one run.
func cancelFirstCaller(newShared func() doFunc) func(context.Context, int) (int, int) {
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
			time.Sleep(2 * time.Millisecond) // time for them to join the call
			first.Stop()
			reply.Resolve(42)
			callers.Wait()
		}
		return int(failed.Load()), n * others
	}
}

func onceCall() doFunc {
	var once sync.Once
	var v int
	var err error
	return func(ctx context.Context, fn future.Func[int]) (int, error) {
		once.Do(func() { v, err = fn(ctx) })
		return v, err
	}
}

func singleflightCall() doFunc {
	var g singleflight.Group
	return func(ctx context.Context, fn future.Func[int]) (int, error) {
		v, err, _ := g.Do("key", func() (any, error) { return fn(ctx) })
		return v.(int), err
	}
}

// detachedCall makes no other caller fail. But unlike a Flight, it cannot stop a
// run once all of its callers have left.
func detachedCall() doFunc {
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

func flightCall() doFunc {
	var f future.Flight[string, int]
	return func(ctx context.Context, fn future.Func[int]) (int, error) { return f.Do(ctx, "key", fn) }
}
