package pool_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestJobGivesItsValueAndError(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{})
		v, err := start(ctx, p, func(context.Context) (int, error) { return 7, errCause })
		assert.Equal(t, 7, v)
		assert.Same(t, errCause, err)

		v, err = start(ctx, p, answer)
		assert.Equal(t, 42, v)
		assert.NoError(t, err)
	})
}

func TestJobContextHasTheCallersValuesAndEndsWithTheJob(t *testing.T) {
	type key struct{}
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		deadline := time.Now().Add(time.Hour)
		ctx, stop := context.WithDeadline(context.WithValue(ctx, key{}, "value"), deadline)
		defer stop()
		var kept context.Context
		_, err := start(ctx, newPool(t, pool.Config{}), func(ctx context.Context) (int, error) {
			kept = ctx
			return 0, ctx.Err()
		})
		require.NoError(t, err)
		assert.Equal(t, "value", kept.Value(key{}))
		got, _ := kept.Deadline()
		assert.Equal(t, deadline, got)
		assert.ErrorIs(t, kept.Err(), context.Canceled)
	})
}

func TestWorkersBoundsTheJobsThatRun(t *testing.T) {
	for workers, want := range map[int]int{0: runtime.GOMAXPROCS(0), 1: 1, 3: 3} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{Workers: workers})
			began := time.Now()
			for range 4 * want {
				submit(ctx, t, p, func(context.Context) (int, error) {
					time.Sleep(time.Second)
					return 0, nil
				})
			}
			assert.Equal(t, pool.Stats{Running: want, Queued: 3 * want}, p.Stats())
			require.NoError(t, p.Shutdown(ctx))
			assert.Equal(t, 4*time.Second, time.Since(began))
		})
	}
}

func TestDoneContextFailsEvenWithAFreeSlot(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{})
		ctx, stop := context.WithCancelCause(ctx)
		stop(errCause)

		_, err := pool.Do(ctx, p, mustNotRun(t))
		assertCanceled(t, err, errCause)
		task, err := pool.Submit(ctx, p, mustNotRun(t))
		assertCanceled(t, err, errCause)
		assert.Nil(t, task)
		_, err = pool.Blocking(ctx, mustNotRun(t))
		assertCanceled(t, err, errCause)
		assertCanceled(t, pool.Yield(ctx), errCause)
		assert.Zero(t, p.Stats())
	})
}

func TestCancelWithoutACauseIsTheContextsOwnError(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		ctx, stop := context.WithCancel(ctx)
		running, queued, awaitingRoom := start.background(ctx, p, untilCanceled),
			start.background(ctx, p, mustNotRun(t)), start.background(ctx, p, mustNotRun(t))
		stop()
		for _, call := range []*future.Task[int]{running, queued, awaitingRoom} {
			assert.Equal(t, context.Canceled, failure(t, call))
		}
	})
}

func TestCancelWhileRunningWaitsAndAddsTheCause(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		jobCtx, stop := context.WithCancelCause(ctx)
		call := start.background(jobCtx, newPool(t, pool.Config{}), func(ctx context.Context) (int, error) {
			defer time.Sleep(time.Second)
			return untilCanceled(ctx)
		})
		stop(errCause)
		testutil.Pending(t, call)
		_, err := call.Await(ctx)
		assertCanceled(t, err, errCause)
	})
}

func TestAResultIsReturnedEvenIfTheContextEnded(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		release := holdSlot(t, p) // so that the caller is watching its context
		ctx, stop := context.WithCancel(ctx)
		call := start.background(ctx, p, func(context.Context) (int, error) {
			stop()
			time.Sleep(time.Second)
			return 42, nil
		})
		release()
		time.Sleep(time.Second)
		assert.Equal(t, 42, testutil.Ready(t, call))
	})
}

func TestCancelRacingTheSlotEitherRunsTheJobOrFails(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		for range 500 {
			release := holdSlot(t, p)
			ctx, stop := context.WithCancel(ctx)
			var ran [2]atomic.Bool // one job is queued, and one is awaiting room
			var calls []*future.Task[int]
			for i := range ran {
				calls = append(calls, start.background(ctx, p, func(context.Context) (int, error) {
					ran[i].Store(true)
					return 0, nil
				}))
			}
			go release()
			go stop()
			for i, call := range calls {
				require.Equal(t, failure(t, call) == nil, ran[i].Load())
			}
			require.Zero(t, p.Stats().Running+p.Stats().Queued)
		}
	})
}

func explode(context.Context) (int, error) { panic("boom") }

func TestDoPassesAPanicOnWithItsFirstStack(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		outer, inner := newPool(t, pool.Config{Workers: 1}), newPool(t, pool.Config{Workers: 1})
		var recovered any
		func() {
			defer func() { recovered = recover() }()
			_, _ = pool.Do(ctx, outer, func(ctx context.Context) (int, error) { return pool.Do(ctx, inner, explode) })
		}()
		p, ok := recovered.(*future.PanicError)
		require.True(t, ok, "recovered %v", recovered)
		assert.Equal(t, "boom", p.Value)
		assert.Contains(t, p.Error(), "pool_test.explode")

		v, err := pool.Do(ctx, inner, answer)
		assert.NoError(t, err, "the pool goes on")
		assert.Equal(t, 42, v)
	})
}

func TestGoexitIsAnErrorAndCostsNoWorker(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) { // under Inline, the error is that of the calling task
		p := newPool(t, pool.Config{Workers: 1})
		release := holdSlot(t, p)
		plain := start.background(ctx, p, exit)
		blocking := start.background(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, exit) })
		next := start.background(ctx, p, answer)
		release()
		assert.ErrorContains(t, failure(t, plain), "Goexit")
		assert.ErrorContains(t, failure(t, blocking), "Goexit")
		assert.Equal(t, 42, testutil.Ready(t, next))
	})
}

func TestDoUnderAJobOfTheSamePoolIsRefused(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, other := newPool(t, pool.Config{Workers: 8}), newPool(t, pool.Config{})
		again := func(ctx context.Context) (int, error) { return pool.Do(ctx, p, answer) }
		ways := map[string]future.Func[int]{
			"directly":             again,
			"without cancel":       func(ctx context.Context) (int, error) { return again(context.WithoutCancel(ctx)) },
			"through a task":       func(ctx context.Context) (int, error) { return future.Race(ctx, again) },
			"through another pool": func(ctx context.Context) (int, error) { return pool.Do(ctx, other, again) },
		}
		for name, way := range ways {
			_, err := pool.Do(ctx, p, way)
			assert.ErrorIs(t, err, pool.ErrNested, name)

			v, err := pool.Do(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, way) })
			assert.NoError(t, err, "%s, inside Blocking", name)
			assert.Equal(t, 42, v)
		}
	})
}

func TestContextKeptFromAFinishedJobIsOutsideAnyJob(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 2})
		kept, err := pool.Do(ctx, p, func(ctx context.Context) (context.Context, error) {
			return context.WithoutCancel(ctx), nil
		})
		require.NoError(t, err)

		// This job may well have the first one's record and goroutine.
		starter(pool.Do[int]).background(ctx, p, untilCanceled)
		running, err := pool.Blocking(kept, func(context.Context) (int, error) { return p.Stats().Running, nil })
		assert.NoError(t, err)
		assert.Equal(t, 1, running)
		_, err = pool.Do(kept, p, answer)
		assert.NoError(t, err)
	})
}

func TestConcurrentCallsGetTheirOwnResults(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 2, Queue: 2})
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				own := errors.New("own")
				for i := range 500 {
					v, err := pool.Do(ctx, p, func(context.Context) ([2]int, error) { return [2]int{caller, i}, own })
					assert.Equal(t, [2]int{caller, i}, v)
					assert.Same(t, own, err)
				}
			})
		}
		callers.Wait()
		synctest.Wait()
		assert.Equal(t, pool.Stats{Completed: 4000}, p.Stats())
	})
}

func TestMistakesPanicAtTheCall(t *testing.T) {
	ctx, p := t.Context(), newPool(t, pool.Config{})
	for message, mistake := range map[string]func(){
		"pool.Do: fn is nil":       func() { _, _ = pool.Do[int](ctx, p, nil) },
		"pool.Do: p is nil":        func() { _, _ = pool.Do(ctx, nil, answer) },
		"pool.Inline: fn is nil":   func() { _, _ = pool.Inline[int](ctx, p, nil) },
		"pool.Inline: p is nil":    func() { _, _ = pool.Inline(ctx, nil, answer) },
		"pool.Submit: fn is nil":   func() { _, _ = pool.Submit[int](ctx, p, nil) },
		"pool.Submit: p is nil":    func() { _, _ = pool.Submit(ctx, nil, answer) },
		"pool.Blocking: fn is nil": func() { _, _ = pool.Blocking[int](ctx, nil) },

		"pool.Do: p did not come from New":     func() { _, _ = pool.Do(ctx, new(pool.Pool), answer) },
		"pool.Submit: p did not come from New": func() { _, _ = pool.Submit(ctx, new(pool.Pool), answer) },

		"pool.Pool.Resize: p did not come from New":         func() { new(pool.Pool).Resize(1) },
		"pool.Pool.Resize: workers must be positive, not 0": func() { p.Resize(0) },

		"pool.New: Workers must not be negative, but is -1":      func() { pool.New(pool.Config{Workers: -1}) },
		"pool.New: Queue must not be negative, but is -1":        func() { pool.New(pool.Config{Queue: -1}) },
		"pool.New: MaxWait must not be negative, but is -1ns":    func() { pool.New(pool.Config{MaxWait: -1}) },
		"pool.New: Slice must not be negative, but is -1ns":      func() { pool.New(pool.Config{Slice: -1}) },
		"pool.New: StallAfter must not be negative, but is -1ns": func() { pool.New(pool.Config{StallAfter: -1}) },
	} {
		assert.PanicsWithValue(t, message, mistake)
	}
}
