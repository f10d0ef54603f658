package pool_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func shutDown(ctx context.Context, p *pool.Pool) *future.Task[int] {
	return inBackground(func() (int, error) { return 0, p.Shutdown(ctx) })
}

func TestShutdownFinishesAcceptedJobsAndRefusesTheRest(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		reply := future.NewPromise[int]()
		paused := start.background(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, reply.Await) })
		release := holdSlot(t, p)
		queued, awaitingRoom := start.background(ctx, p, answer), start.background(ctx, p, mustNotRun(t))

		shutdown := shutDown(ctx, p)
		assert.Equal(t, pool.ErrClosed, failure(t, awaitingRoom))
		_, err := start(ctx, p, mustNotRun(t))
		assert.Equal(t, pool.ErrClosed, err)

		release()
		assert.Equal(t, 42, testutil.Ready(t, queued))
		testutil.Pending(t, shutdown)
		reply.Resolve(7)
		assert.Equal(t, 7, testutil.Ready(t, paused))
		assert.NoError(t, failure(t, shutdown))
		assert.Equal(t, pool.Stats{Completed: 3, Rejected: 2}, p.Stats())
	})
}

func TestCloseCancelsEveryJobAndWaits(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, MaxWait: time.Hour})
		slow := func(ctx context.Context) (int, error) {
			defer time.Sleep(time.Second)
			return untilCanceled(ctx)
		}
		calls := []*future.Task[int]{
			start.background(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, slow) }),
			start.background(ctx, p, slow),
			start.background(ctx, p, mustNotRun(t)),
		}
		began := time.Now()
		var closers sync.WaitGroup
		for range 2 {
			closers.Go(func() {
				assert.NoError(t, p.Close())
				assert.Equal(t, time.Second, time.Since(began))
			})
		}
		closers.Wait()
		for _, call := range calls {
			assertCanceled(t, failure(t, call), pool.ErrClosed)
			assert.NotErrorIs(t, failure(t, call), future.ErrAborted)
		}
		assert.Equal(t, pool.Stats{Completed: 2, Canceled: 1}, p.Stats())
	})
}

func TestCloseLeavesAnEarlierCancellationAsItWas(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 2})
		slow := func(ctx context.Context) (int, error) {
			defer time.Sleep(time.Second)
			return untilCanceled(ctx)
		}
		token := cancel.NewToken(ctx)
		canceled, aborted := submit(token, t, p, slow), submit(ctx, t, p, slow)
		synctest.Wait()
		token.Cancel(errCause)
		aborted.Abort(nil)
		require.NoError(t, p.Close())
		assertCanceled(t, failure(t, canceled), errCause)
		assert.NotErrorIs(t, failure(t, canceled), future.ErrAborted)
		assert.ErrorIs(t, failure(t, aborted), future.ErrAborted)
	})
}

func TestShutdownBecomesCloseWhenItsContextEnds(t *testing.T) {
	for _, grace := range []time.Duration{0, time.Second} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{})
			job := submit(ctx, t, p, untilCanceled)
			synctest.Wait()
			began := time.Now()
			limit, stop := context.WithTimeoutCause(ctx, grace, errCause)
			defer stop()
			err := p.Shutdown(limit)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorIs(t, err, errCause)
			assert.Equal(t, grace, time.Since(began))

			_, wait, err := job.Poll()
			assert.Nil(t, wait)
			assertCanceled(t, err, pool.ErrClosed)
			assert.NoError(t, p.Shutdown(ctx))
		})
	}
}

func TestShutdownOfAnIdlePoolFailsUnderADoneContext(t *testing.T) {
	p, token := pool.New(pool.Config{}), cancel.NewToken(t.Context())
	token.Cancel(errCause)
	for range 100 {
		assertCanceled(t, p.Shutdown(token), errCause)
	}
	_, err := pool.Do(t.Context(), p, answer)
	assert.ErrorIs(t, err, pool.ErrClosed)
}

func TestCancelAtEveryPointLosesNoValue(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		p, ledger := newPool(t, pool.Config{Workers: 1, Queue: 1}), testutil.NewLedger[int](t)
		open := func(id int) future.Func[int] {
			return func(ctx context.Context) (int, error) {
				time.Sleep(2 * time.Millisecond)
				if err := pool.Yield(ctx); err != nil {
					return 0, err
				}
				return pool.Blocking(ctx, func(context.Context) (int, error) {
					time.Sleep(time.Millisecond)
					return ledger.Open(id), nil
				})
			}
		}
		for id := range 3 { // one runs, one is queued, and one waits for room
			if task, err := pool.Submit(ctx, p, open(id)); err == nil {
				defer task.OnDiscard(ledger.Close).Stop()
			}
		}
		if id, err := pool.Do(ctx, p, open(3)); err == nil {
			ledger.Close(id)
		}
		if id, err := pool.Inline(ctx, p, open(4)); err == nil {
			ledger.Close(id)
		}
		_, _ = pool.Submit(ctx, p, func(ctx context.Context) (int, error) { return 0, cancel.Sleep(ctx, time.Second) })
		if err := p.Shutdown(ctx); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
		}
		assert.Zero(t, p.Stats().Running+p.Stats().Queued)
	}, testutil.Schedules(3))
}
