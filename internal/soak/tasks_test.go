package soak

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

// valueOpener returns a function that opens a value in values, sometimes even
// after it has been canceled. While it runs, it has an id open in calls.
func valueOpener(e *episode, calls, values *ledger) future.Func[int] {
	return func(ctx context.Context) (int, error) {
		defer calls.close(calls.openNew())
		if e.oneIn(4) {
			shield, stop := cancel.Shield(ctx, e.shortDuration())
			defer stop()
			_ = e.maybeDelay(shield)
		} else if err := e.maybeFail(ctx, 12); err != nil {
			return 0, err
		}
		return values.openNew(), nil
	}
}

// expectedErrors are the errors that the function from valueOpener may end with
// when it is canceled at random.
var expectedErrors = []error{errInjected, errRandomCancel, future.ErrAborted, future.ErrClosed}

// tasks starts tasks with Go, Spawn, Submit and a Set, and awaits, aborts or stops
// them.
func tasks(ctx context.Context, e *episode) {
	values := e.ledger("result")
	work := future.Recover(valueOpener(e, e.ledger("call"), values))
	scope := future.NewScope(ctx, future.KeepGoing())
	set := future.NewSet[int](ctx)

	var started []*future.Task[int]
	for range 1 + e.intN(20) {
		switch e.intN(4) {
		case 0:
			started = append(started, future.Go(ctx, work))
		case 1:
			started = append(started, future.Spawn(scope, work))
		case 2:
			if t, err := pool.Submit(ctx, e.cpu, work); e.checkError("Submit", err) {
				started = append(started, t)
			}
		case 3:
			if h := set.Go(work); e.oneIn(3) {
				h.Abort(nil)
			}
		}
	}
	for _, t := range started {
		t.OnDiscard(values.discard)
		if e.oneIn(3) {
			e.count("aborts", 1)
			t.Abort(errInjected)
		}
		callCtx, stop := e.randomlyCanceled(ctx)
		if id, err := t.Await(callCtx); e.checkError("Await", err, expectedErrors...) {
			values.close(id)
		}
		stop()
		t.Stop()
	}
	e.checkError("the scope", scope.Close(), errInjected)

	set.Seal()
	var results []future.Result[int]
	for !e.oneIn(4) {
		r, err := retryCanceled(ctx, e, set.Next)
		if !e.checkError("the set", err, io.EOF) {
			break
		}
		results = append(results, r)
	}
	for _, r := range append(results, set.Close()...) {
		if e.checkError("a task of the set", r.Err, expectedErrors...) {
			values.close(r.Value)
		}
	}
}

// fanout calls the combinators, which must not return while a call is running.
func fanout(ctx context.Context, e *episode) {
	for range 10 {
		calls, values := &ledger{e: e, what: "call", balance: map[int]int{}}, e.ledger("result")
		fns := make([]future.Func[int], 1+e.intN(6))
		for i := range fns {
			fns[i] = valueOpener(e, calls, values)
		}
		f := future.Fanout[int]{Limit: e.intN(4), Stagger: time.Duration(e.intN(2)) * e.shortDuration(), Discard: values.discard}
		callCtx, stop := e.randomlyCanceled(ctx)
		e.checkError("a combinator", catchPanic(func() error {
			if !e.oneIn(3) {
				first := []func(context.Context, ...future.Func[int]) (int, error){f.Race, f.Any}[e.intN(2)]
				id, err := first(callCtx, fns...)
				if err == nil {
					values.close(id)
				}
				return err
			}
			ids, err := f.All(callCtx, fns...)
			for _, id := range ids {
				values.close(id)
			}
			return err
		}), expectedErrors...)
		calls.verify()
		stop()
	}
}

// flightAndMutex competes with other episodes for the shared Flight and Mutex.
func flightAndMutex(ctx context.Context, e *episode) {
	callers := func(yield func(int) bool) {
		for i := 0; i < 12 && yield(i%len(e.activeRuns)); i++ {
		}
	}
	e.checkError("Each", future.Each(ctx, callers, 6, func(ctx context.Context, key int) error {
		callCtx, stop := e.randomlyCanceled(ctx)
		defer stop()
		e.checkError("Flight", catchPanic(func() error {
			got, err := e.flight.Do(callCtx, key, func(ctx context.Context) (int, error) {
				defer e.activeRuns[key].Add(-1)
				if e.activeRuns[key].Add(1) > 1 {
					e.failf("two runs of one key overlap")
				}
				return key, e.maybeFail(ctx, 20)
			})
			if err == nil && got != key {
				e.failf("key %d got the result of %d", key, got)
			}
			if errors.Is(err, errRandomCancel) && callCtx.Err() == nil {
				e.failf("another caller's cancellation failed this one")
			}
			return err
		}), errInjected, errRandomCancel)

		if err := e.retryCanceled(ctx, e.lock.Lock); err != nil {
			return err
		}
		defer e.lock.Unlock()
		before := e.lockedCount
		err := e.maybeDelay(ctx)
		if e.lockedCount++; e.lockedCount != before+1 {
			e.failf("two goroutines hold the lock")
		}
		return err
	}))
}

// eventLoop runs jobs that share state without a lock, on a pool with one worker.
// The pool may reject jobs when it is full, and may be shut down while they are
// still arriving.
func eventLoop(ctx context.Context, e *episode) {
	loop := pool.New(pool.Config{
		Workers: 1, Queue: 1 + e.intN(4), Shed: e.oneIn(2), Slice: time.Microsecond,
		MaxWait: time.Duration(e.intN(2)) * time.Millisecond,
	})
	results := e.ledger("result")
	inside, ran := false, uint64(0)
	job := func(ctx context.Context) (int, error) {
		ran++
		for range e.intN(4) {
			if inside {
				e.failf("two jobs hold the one slot")
			}
			inside = true
			_ = e.maybeDelay(ctx)
			inside = false
			if err := yieldOrBlock(ctx, e); err != nil {
				return 0, err
			}
		}
		return results.openNew(), nil
	}

	var clients sync.WaitGroup
	for _, client := range []string{"a", "a", "a", "b", "c"} {
		clients.Go(func() {
			for range 8 {
				callCtx, stop := e.randomlyCanceled(pool.WithClient(ctx, client))
				id, err := doOrInline(callCtx, e, loop, job)
				if e.checkError("a job", err, errInjected, errRandomCancel, pool.ErrOverloaded, pool.ErrClosed) {
					results.close(id)
				}
				stop()
			}
		})
	}
	if e.oneIn(2) {
		clients.Wait()
	} else {
		e.count("closes in mid-flight", 1)
		time.Sleep(5 * e.shortDuration())
	}
	callCtx, stop := e.randomlyCanceled(ctx)
	defer stop()
	e.checkError("Shutdown", loop.Shutdown(callCtx), errRandomCancel)
	if stats := loop.Stats(); stats.Completed != ran || stats.Running+stats.Queued > 0 {
		e.failf("%d jobs ran, but the stats are %+v", ran, stats)
	}
	clients.Wait()
	e.count("event loop jobs", int(ran))
}
