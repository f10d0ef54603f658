package pool_test

import (
	"context"
	"os"
	"os/exec"
	"sync/atomic"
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

func TestAbortTakesAQueuedTaskOutAtOnce(t *testing.T) {
	for name, abort := range map[string]func(*future.Task[int]){
		"Abort":       func(task *future.Task[int]) { task.Abort(errCause) },
		"AbortHandle": func(task *future.Task[int]) { task.AbortHandle().Abort(errCause) },
		"Stop":        (*future.Task[int]).Stop,
		"Abandon":     (*future.Task[int]).Abandon,
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				p := newPool(t, pool.Config{Workers: 1})
				release := holdSlot(t, p)
				task, sibling := submit(ctx, t, p, mustNotRun(t)), submit(ctx, t, p, answer)
				abort(task)
				assert.Equal(t, pool.Stats{Running: 1, Queued: 1, Canceled: 1}, p.Stats())
				assertCanceled(t, failure(t, task), future.ErrAborted)
				release()
				assert.Equal(t, 42, testutil.Ready(t, sibling))
			})
		})
	}
}

func TestAbortedTaskReportsItsCause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		running, queued := submit(ctx, t, p, untilCanceled), submit(ctx, t, p, mustNotRun(t))
		synctest.Wait()
		for _, task := range []*future.Task[int]{queued, running} {
			task.Abort(errCause)
			assertCanceled(t, failure(t, task), errCause)
			assert.ErrorIs(t, failure(t, task), future.ErrAborted)
		}
	})
}

func TestCancelTakesOutOnlyTheJobsUnderThatContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		release := holdSlot(t, p)
		token := cancel.NewToken(ctx)
		merged, stop := cancel.Merge(ctx, token)
		defer stop()
		var doomed, spared []*future.Task[int]
		for _, under := range []context.Context{token, pool.WithClient(token, "a"), merged} {
			doomed = append(doomed, submit(under, t, p, mustNotRun(t)), submit(under, t, p, mustNotRun(t)))
			spared = append(spared, submit(ctx, t, p, answer), submit(context.WithoutCancel(under), t, p, answer))
		}
		token.Cancel(errCause)
		for _, task := range doomed {
			assertCanceled(t, failure(t, task), errCause)
			assert.NotErrorIs(t, failure(t, task), future.ErrAborted)
		}
		release()
		for _, task := range spared {
			assert.Equal(t, 42, testutil.Ready(t, task))
		}
	})
}

func TestContextIsWatchedAgainAfterItsJobsHaveLeft(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		holdSlot(t, p)
		token := cancel.NewToken(ctx)
		submit(token, t, p, mustNotRun(t)).Stop()
		task := submit(token, t, p, mustNotRun(t))
		token.Cancel(errCause)
		assertCanceled(t, failure(t, task), errCause)
	})
}

// succeedAfterCancel succeeds only after it has been canceled.
func succeedAfterCancel(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 42, nil
}

func TestUnreceivedValueIsDiscardedOnce(t *testing.T) {
	for name, drop := range map[string]func(*future.Task[int]){
		"Stop": (*future.Task[int]).Stop, "Abandon": (*future.Task[int]).Abandon,
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				p := newPool(t, pool.Config{})
				for _, fn := range []future.Func[int]{answer, succeedAfterCancel} {
					var discarded atomic.Int64
					task := submit(ctx, t, p, fn).OnDiscard(func(v int) { discarded.Add(int64(v)) })
					synctest.Wait()
					drop(task)
					drop(task)
					assert.ErrorIs(t, failure(t, task), future.ErrDiscarded)
					assert.EqualValues(t, 42, discarded.Load())
				}
			})
		})
	}
}

func TestDiscardHookHoldsUpNoJobAndCloseWaitsForIt(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		var hookDone atomic.Bool
		task := submit(ctx, t, p, succeedAfterCancel).OnDiscard(func(int) {
			_, err := pool.Do(ctx, p, answer)
			assert.NoError(t, err)
			time.Sleep(time.Second)
			hookDone.Store(true)
		})
		next := submit(ctx, t, p, answer)
		synctest.Wait()
		task.Abandon()
		assert.Equal(t, 42, testutil.Ready(t, next))
		require.NoError(t, p.Close())
		assert.True(t, hookDone.Load())
	})
}

func TestSubmitFromAJobIsRefusedOnlyIfItWouldWait(t *testing.T) {
	for shed, want := range map[bool]error{false: pool.ErrNested, true: pool.ErrOverloaded} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{Workers: 1, Queue: 1, Shed: shed})
			followUp, err := pool.Do(ctx, p, func(ctx context.Context) (*future.Task[int], error) {
				ctx = context.WithoutCancel(ctx)
				task, err := pool.Submit(ctx, p, answer)
				_, refused := pool.Submit(ctx, p, mustNotRun(t))
				assert.ErrorIs(t, refused, want)
				return task, err
			})
			require.NoError(t, err)
			assert.Equal(t, 42, testutil.Ready(t, followUp))
		})
	}
}

func TestPanicInASubmittedJobCrashes(t *testing.T) {
	const variable = "POOL_TEST_CRASH"
	if os.Getenv(variable) != "" {
		_, _ = submitAndAwait(t.Context(), pool.New(pool.Config{}), explode)
		os.Exit(0)
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"=1")
	out, err := cmd.CombinedOutput()
	assert.Error(t, err)
	assert.Contains(t, string(out), "panic: boom")
	assert.Contains(t, string(out), "pool_test.explode")
}

func TestRecoverMakesASubmittedPanicAnError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		_, err := submitAndAwait(ctx, newPool(t, pool.Config{}), future.Recover(explode))
		assert.ErrorAs(t, err, new(*future.PanicError))
	})
}
