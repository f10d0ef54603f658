package future_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestACanceledAwaitLeavesTheWorkAlone(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		task := future.Go(ctx, after(5, 7))
		defer task.Stop()
		waittest.Canceled(t, errorOf(task.Await(cancelAfter(ctx, 1, waittest.ErrCause))))
		v, err := task.Await(ctx)
		require.NoError(t, err)
		assert.Equal(t, 7, v)
	})
}

func TestGoStartsNothingUnderADoneContext(t *testing.T) {
	task := future.Go(waittest.Done(t.Context()), mustNotRun(t))
	defer task.Stop()
	_, wait, err := task.Poll()
	assert.Nil(t, wait)
	waittest.Canceled(t, err)
}

func TestATasksContextEndsWhenItReturns(t *testing.T) {
	task := future.Go(context.WithValue(t.Context(), key("k"), 1), func(ctx context.Context) (context.Context, error) {
		return ctx, ctx.Err()
	})
	defer task.Stop()
	ctx, err := task.Await(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 1, ctx.Value(key("k")))
	assert.Error(t, ctx.Err())
}

func TestOnlyAReportOfItsOwnAbortMakesATaskAborted(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		aborted := func(fn future.Func[int]) error {
			task := future.Go(ctx, fn)
			defer task.Stop()
			task.AbortHandle().Abort(waittest.ErrCause)
			task.Abort(errSecond)
			<-task.AbortHandle().Done()
			return errorOf(task.Await(ctx))
		}
		for _, fn := range []future.Func[int]{untilCanceled, after(5, 0), ignoringCancel(1, 0, waittest.ErrCause)} {
			err := aborted(fn)
			waittest.Canceled(t, err)
			assert.ErrorIs(t, err, future.ErrAborted)
			assert.NotErrorIs(t, err, errSecond)
		}
		assert.NoError(t, aborted(ignoringCancel(1, 7, nil)))
		assert.Same(t, errFirst, aborted(ignoringCancel(1, 0, errFirst)))

		task := future.Go(cancelAfter(ctx, 1, nil), untilCanceled)
		defer task.Stop()
		assert.Same(t, context.Canceled, errorOf(task.Await(ctx)), "its parent ended; it was not aborted")
	})
}

func TestTheZeroHandleIsDone(t *testing.T) {
	var h future.AbortHandle
	assert.NotPanics(t, func() { h.Abort(nil) })
	<-h.Done()
}

func TestStopWaitsAndDiscardsWhatNobodyReceived(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		start := func(v int, err error) *future.Task[int] {
			return future.Go(ctx, ignoringCancel(1, v, err)).OnDiscard(func(v int) { discarded = append(discarded, v) })
		}
		elapsed := stopwatch()
		running, finished, received, failed := start(1, nil), start(2, nil), start(3, nil), start(4, errFirst)
		running.Stop()
		assert.Equal(t, 1, elapsed())
		<-finished.Done()
		require.NoError(t, errorOf(received.Await(ctx)))
		for _, task := range []*future.Task[int]{running, finished, finished, received, failed} {
			task.Stop()
		}

		assert.Equal(t, []int{1, 2}, discarded)
		v, err := finished.Await(ctx)
		assert.Zero(t, v)
		assert.Same(t, future.ErrDiscarded, err)
		assert.NoError(t, errorOf(received.Await(ctx)))
		assert.Same(t, errFirst, errorOf(failed.Await(ctx)))
	})
}

func TestEveryStopWaitsForTheHook(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var released atomic.Int32
		task := future.Go(ctx, ignoringCancel(1, 7, nil)).OnDiscard(func(int) {
			time.Sleep(time.Second)
			released.Add(1)
		})
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				task.Stop()
				assert.EqualValues(t, 1, released.Load())
			})
		}
		wg.Wait()
	})
}

func TestAbandonDoesNotWaitButStillDiscards(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		discarded := make(chan int, 2)
		task := future.Go(ctx, ignoringCancel(5, 7, nil)).OnDiscard(func(v int) { discarded <- v })
		task.Abandon()
		assert.Zero(t, elapsed())
		assert.Equal(t, 7, <-discarded)
		task.Stop()
		assert.Empty(t, discarded)
	})
}

func TestAResultIsReceivedOrDiscardedButNeverBoth(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for round := range 1000 {
			var owners atomic.Int32
			task := future.Go(ctx, ignoringCancel(0, 7, nil)).OnDiscard(func(int) { owners.Add(1) })
			go func() {
				if _, err := task.Await(ctx); err == nil {
					owners.Add(1)
				}
			}()
			if round%2 == 0 {
				go task.Abandon()
			}
			task.Stop()
			synctest.Wait()
			require.EqualValues(t, 1, owners.Load())
		}
	})
}

func TestATaskLeaksNothingWhereverItIsCanceled(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		conns := testutil.NewLedger[int](t)
		task := future.Go(ctx, func(context.Context) (int, error) {
			time.Sleep(time.Second)
			return conns.Open(1), nil
		}).OnDiscard(conns.Close)
		defer task.Stop()
		if conn, err := task.Await(ctx); err == nil {
			conns.Close(conn)
		}
	})
}

func TestGoexitIsAnError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		task := future.Go(ctx, goexit)
		defer task.Stop()
		s, set := future.NewScope(ctx), future.NewSet[int](ctx)
		set.Go(goexit)
		for _, err := range []error{
			errorOf(task.Await(ctx)),
			errorOf(future.Spawn(s, goexit).Await(ctx)),
			s.Close(),
			set.Close()[0].Err,
			future.Run(ctx, func(_ context.Context, s *future.Scope) error { s.Go(void(goexit)); return nil }),
			errorOf(future.All(ctx, goexit, untilCanceled)),
			errorOf(future.Race(ctx, future.Recover(goexit))),
			errorOf(future.Map(ctx, []int{1, 2}, 1, func(ctx context.Context, _ int) (int, error) { return goexit(ctx) })),
			errorOf(future.NewLazy(goexit).Await(ctx)),
		} {
			assert.ErrorContains(t, err, "runtime.Goexit")
			assert.NotErrorIs(t, err, context.Canceled)
		}
	})
}
