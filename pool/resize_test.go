package pool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestNewSlotsGoToEveryKindOfWaitingJobAtOnce(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		start.background(ctx, p, func(ctx context.Context) (int, error) {
			_, _ = pool.Blocking(ctx, sleepASecond)
			return untilCanceled(ctx)
		})
		for range 5 { // one runs, one is queued, and three wait for room
			start.background(ctx, p, untilCanceled)
		}
		time.Sleep(time.Minute) // the first is waiting to resume

		p.Resize(5)
		assert.Equal(t, pool.Stats{Running: 5, Queued: 1}, p.Stats())
		p.Resize(100)
		assert.Equal(t, pool.Stats{Running: 6}, p.Stats())
	})
}

func TestRunningJobsKeepTheSlotsThatResizeRemoves(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 3})
		releases := []func(){holdSlot(t, p), holdSlot(t, p), holdSlot(t, p)}
		p.Resize(1)
		next := start.background(ctx, p, answer)
		for i, release := range releases {
			testutil.Pending(t, next)
			assert.Equal(t, 3-i, p.Stats().Running)
			release()
		}
		assert.Equal(t, 42, testutil.Ready(t, next))
	})
}

func TestJobsGiveUpRemovedSlotsWhenTheyYield(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 4})
		for range 4 {
			start.background(ctx, p, workUntilCanceled)
		}
		p.Resize(2)
		time.Sleep(10 * time.Millisecond)
		synctest.Wait()
		assert.Equal(t, pool.Stats{Running: 2}, p.Stats())
	})
}

func TestResizeEndsIdleWorkersThatHaveNoSlot(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, before := newPool(t, pool.Config{Workers: 20}), workers()
		for range 20 {
			submit(ctx, t, p, sleepASecond)
		}
		time.Sleep(time.Minute)
		p.Resize(2)
		synctest.Wait()
		assert.LessOrEqual(t, workers()-before, 2)
	})
}

func TestResizeWorksDuringShutdownAndIsHarmlessAfterIt(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, began := newPool(t, pool.Config{Workers: 1}), time.Now()
		submit(ctx, t, p, func(context.Context) (int, error) {
			time.Sleep(time.Second)
			p.Resize(10)
			return 0, nil
		})
		for range 5 {
			submit(ctx, t, p, sleepASecond)
		}
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, 2*time.Second, time.Since(began))

		p.Resize(1)
		assert.Equal(t, pool.ErrClosed, errorOf(pool.Do(ctx, p, mustNotRun(t))))
	})
}
