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

// opener returns work that opens a value, and that may do so although it has
// been canceled. It notes in calls that it is running.
func opener(e *episode, calls, values *ledger) future.Func[int] {
	return func(ctx context.Context) (int, error) {
		defer calls.close(calls.fresh())
		if e.oneIn(4) {
			shield, stop := cancel.Shield(ctx, e.moment())
			defer stop()
			_ = e.dawdle(shield)
		} else if err := e.misbehave(ctx, 12); err != nil {
			return 0, err
		}
		return values.fresh(), nil
	}
}

// setbacks are the errors of an opener under a fickle context.
var setbacks = []error{errOnPurpose, errWhim, future.ErrAborted, future.ErrClosed}

// tasks starts tasks in each of the ways, and awaits, aborts or stops them.
func tasks(ctx context.Context, e *episode) {
	values := e.ledger("result")
	work := future.Recover(opener(e, e.ledger("call"), values))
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
			if t, err := pool.Submit(ctx, e.cpu, work); e.expect("Submit", err) {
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
			t.Abort(errOnPurpose)
		}
		fickle, stop := e.fickle(ctx)
		if id, err := t.Await(fickle); e.expect("Await", err, setbacks...) {
			values.close(id)
		}
		stop()
		t.Stop()
	}
	e.expect("the scope", scope.Close(), errOnPurpose)

	set.Seal()
	var results []future.Result[int]
	for !e.oneIn(4) {
		r, err := persist(ctx, e, set.Next)
		if !e.expect("the set", err, io.EOF) {
			break
		}
		results = append(results, r)
	}
	for _, r := range append(results, set.Close()...) {
		if e.expect("a task of the set", r.Err, setbacks...) {
			values.close(r.Value)
		}
	}
}

// fanout calls the combinators, which must not return while a call is running.
func fanout(ctx context.Context, e *episode) {
	for range 10 {
		calls, values := &ledger{e: e, what: "call", owed: map[int]int{}}, e.ledger("result")
		fns := make([]future.Func[int], 1+e.intN(6))
		for i := range fns {
			fns[i] = opener(e, calls, values)
		}
		f := future.Fanout[int]{Limit: e.intN(4), Stagger: time.Duration(e.intN(2)) * e.moment(), Discard: values.discard}
		fickle, stop := e.fickle(ctx)
		e.expect("a combinator", caught(func() error {
			if !e.oneIn(3) {
				first := []func(context.Context, ...future.Func[int]) (int, error){f.Race, f.Any}[e.intN(2)]
				id, err := first(fickle, fns...)
				if err == nil {
					values.close(id)
				}
				return err
			}
			ids, err := f.All(fickle, fns...)
			for _, id := range ids {
				values.close(id)
			}
			return err
		}), setbacks...)
		calls.balance()
		stop()
	}
}

// shared contends with other episodes for the Flight and the Mutex.
func shared(ctx context.Context, e *episode) {
	callers := func(yield func(int) bool) {
		for i := 0; i < 12 && yield(i%len(e.flying)); i++ {
		}
	}
	e.expect("Each", future.Each(ctx, callers, 6, func(ctx context.Context, key int) error {
		fickle, stop := e.fickle(ctx)
		defer stop()
		e.expect("Flight", caught(func() error {
			got, err := e.flight.Do(fickle, key, func(ctx context.Context) (int, error) {
				defer e.flying[key].Add(-1)
				if e.flying[key].Add(1) > 1 {
					e.failf("two runs of one key overlap")
				}
				return key, e.misbehave(ctx, 20)
			})
			if err == nil && got != key {
				e.failf("key %d got the result of %d", key, got)
			}
			if errors.Is(err, errWhim) && fickle.Err() == nil {
				e.failf("another caller's cancellation failed this one")
			}
			return err
		}), errOnPurpose, errWhim)

		if err := e.persist(ctx, e.lock.Lock); err != nil {
			return err
		}
		defer e.lock.Unlock()
		before := e.locked
		err := e.dawdle(ctx)
		if e.locked++; e.locked != before+1 {
			e.failf("two goroutines hold the lock")
		}
		return err
	}))
}

// eventLoop runs jobs that share state without a lock, on a pool of one worker
// that sheds and is closed while they come.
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
			_ = e.dawdle(ctx)
			inside = false

			var err error
			if e.oneIn(2) {
				err = pool.Yield(ctx)
			} else {
				_, err = pool.Blocking(ctx, future.Void(func(ctx context.Context) error { return e.misbehave(ctx, 20) }))
			}
			if err != nil {
				return 0, err
			}
		}
		return results.fresh(), nil
	}

	var clients sync.WaitGroup
	for _, client := range []string{"a", "a", "a", "b", "c"} {
		clients.Go(func() {
			for range 8 {
				fickle, stop := e.fickle(pool.WithClient(ctx, client))
				e.expect("Do", caught(func() error {
					id, err := pool.Do(fickle, loop, job)
					if err == nil {
						results.close(id)
					}
					return err
				}), errOnPurpose, errWhim, pool.ErrOverloaded, pool.ErrClosed)
				stop()
			}
		})
	}
	if e.oneIn(2) {
		clients.Wait()
	} else {
		e.count("closes in mid-flight", 1)
		time.Sleep(5 * e.moment())
	}
	fickle, stop := e.fickle(ctx)
	defer stop()
	e.expect("Shutdown", loop.Shutdown(fickle), errWhim)
	if stats := loop.Stats(); stats.Completed != ran || stats.Running+stats.Queued > 0 {
		e.failf("%d jobs ran, but the stats are %+v", ran, stats)
	}
	clients.Wait()
	e.count("event loop jobs", int(ran))
}
