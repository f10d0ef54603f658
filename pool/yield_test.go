package pool_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

// workUntilCanceled works in steps of 100 µs until it is canceled.
func workUntilCanceled(ctx context.Context) (int, error) {
	for {
		time.Sleep(100 * time.Microsecond)
		if err := pool.Yield(ctx); err != nil {
			return 0, err
		}
	}
}

func TestYieldGivesWayOnceTheSliceIsUsed(t *testing.T) {
	for slice, want := range map[time.Duration]time.Duration{0: time.Millisecond, time.Second: time.Second} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{Workers: 1, Slice: slice})
			began := time.Now()
			submit(ctx, t, p, workUntilCanceled)
			_, err := pool.Do(ctx, p, answer)
			require.NoError(t, err)
			assert.Equal(t, want, time.Since(began))
		})
	}
}

func TestNewJobWaitsOneSliceHoweverManyLongJobs(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		for range 100 {
			submit(ctx, t, p, workUntilCanceled)
		}
		time.Sleep(time.Second)
		for range 50 {
			time.Sleep(330 * time.Microsecond)
			began := time.Now()
			_, err := pool.Do(ctx, p, answer)
			require.NoError(t, err)
			require.LessOrEqual(t, time.Since(began), time.Millisecond)
		}
	})
}

// inSlices returns a job that records its name in each of n slices.
func inSlices(tr *trace, name string, n int) future.Func[int] {
	return func(ctx context.Context) (_ int, err error) {
		for i := 0; i < n && err == nil; i++ {
			tr.add(name)
			time.Sleep(time.Millisecond)
			err = pool.Yield(ctx)
		}
		return 0, err
	}
}

func TestNewJobsAndLongOnesTakeTurns(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, tr := newPool(t, pool.Config{Workers: 1}), new(trace)
		submit(ctx, t, p, inSlices(tr, "long", 3))
		for range 4 {
			submit(ctx, t, p, func(context.Context) (int, error) {
				tr.add("new")
				time.Sleep(time.Millisecond)
				return 0, nil
			})
		}
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, strings.Fields("long new long new long new new"), tr.settled())
	})
}

func TestClientsShareSlicesEquallyHoweverManyJobsEachHas(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, tr := newPool(t, pool.Config{Workers: 1}), new(trace)
		for _, client := range strings.Fields("a a a a a a a a a b b") {
			submit(pool.WithClient(ctx, client), t, p, inSlices(tr, client, 1000))
		}
		time.Sleep(230 * time.Millisecond)
		assert.InDelta(t, 100, strings.Count(strings.Join(tr.settled()[20:220], ""), "b"), 1)
	})
}

func TestYieldGivesWayWhileTheClockStandsStill(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		otherRan := false
		spinner := submit(ctx, t, p, func(ctx context.Context) (_ int, err error) {
			for !otherRan && err == nil {
				err = pool.Yield(ctx)
			}
			return 0, err
		})
		submit(ctx, t, p, func(context.Context) (int, error) {
			otherRan = true
			return 0, nil
		})
		assert.NoError(t, failure(t, spinner))
	})
}

func TestYieldWithinItsSliceAllocatesNothing(t *testing.T) {
	for _, onStall := range []func(pool.Stall){nil, func(pool.Stall) {}} {
		p := newPool(t, pool.Config{Slice: time.Hour, StallAfter: time.Hour, OnStall: onStall})
		allocs, err := pool.Do(pool.WithClient(t.Context(), "a"), p, func(ctx context.Context) (n float64, err error) {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			n = testing.AllocsPerRun(1000, func() { err = pool.Yield(ctx) })
			return n, err
		})
		require.NoError(t, err)
		assert.Zero(t, allocs)
	}
}

func TestCanceledYieldAndBlockingReturnHoldingTheSlot(t *testing.T) {
	for name, pause := range map[string]future.Func[int]{
		"Yield":    workUntilCanceled,
		"Blocking": func(ctx context.Context) (int, error) { return pool.Blocking(ctx, untilCanceled) },
		"a panic in Blocking": future.Recover(func(ctx context.Context) (int, error) {
			return pool.Blocking(ctx, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				panic(context.Cause(ctx))
			})
		}),
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				p := newPool(t, pool.Config{Workers: 1})
				jobCtx, stop := context.WithCancelCause(ctx)
				job := submit(jobCtx, t, p, func(ctx context.Context) (int, error) {
					_, err := pause(ctx)
					assert.ErrorIs(t, err, errCause)
					return p.Stats().Running, nil
				})
				release := holdSlot(t, p)
				time.Sleep(time.Second)
				stop(errCause)
				testutil.Pending(t, job)
				release()
				assert.Equal(t, 1, testutil.Ready(t, job))
			})
		})
	}
}

func TestYieldReportsACancelThatCameWhileItWaited(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		jobCtx, stop := context.WithCancelCause(ctx)
		job := submit(jobCtx, t, p, inSlices(new(trace), "once", 1))
		submit(ctx, t, p, func(context.Context) (int, error) {
			stop(errCause)
			return 0, nil
		})
		_, err := job.Await(ctx)
		assertCanceled(t, err, errCause)
	})
}

func TestBlockingKeepsAResultThoughTheContextEnded(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		v, err := pool.Do(ctx, newPool(t, pool.Config{}), func(ctx context.Context) (int, error) {
			return pool.Blocking(ctx, succeedAfterCancel)
		})
		assert.NoError(t, err)
		assert.Equal(t, 42, v)
	})
}

func TestReentryBypassesQueueShedAndMaxWait(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1, Shed: true, MaxWait: time.Second})
		reply := future.NewPromise[int]()
		var jobs []*future.Task[int]
		for range 5 {
			jobs = append(jobs, submit(ctx, t, p, func(ctx context.Context) (int, error) {
				return pool.Blocking(ctx, reply.Await)
			}))
			synctest.Wait()
		}
		release := holdSlot(t, p)
		submit(ctx, t, p, mustNotRun(t)) // fills the queue, and then expires
		reply.Resolve(42)
		time.Sleep(time.Hour)
		assert.Equal(t, pool.Stats{Running: 1, Rejected: 1}, p.Stats())
		release()
		for _, job := range jobs {
			assert.Equal(t, 42, testutil.Ready(t, job))
		}
	})
}
