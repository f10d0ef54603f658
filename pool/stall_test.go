package pool_test

import (
	"context"
	"log/slog"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func newPoolWithStalls(t testing.TB, cfg pool.Config) (*pool.Pool, chan pool.Stall) {
	stalls := make(chan pool.Stall, 100)
	cfg.OnStall = func(s pool.Stall) { stalls <- s }
	return newPool(t, cfg), stalls
}

func firstStaller(context.Context) (int, error) {
	time.Sleep(time.Minute)
	return 0, nil
}

func secondStaller(context.Context) (int, error) {
	time.Sleep(time.Minute)
	return 0, nil
}

func TestStallIsReportedOnceWithThatJobsStack(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p, stalls := newPoolWithStalls(t, pool.Config{Workers: 2})
		for client, staller := range map[string]func(context.Context) (int, error){"firstStaller": firstStaller, "secondStaller": secondStaller} {
			start.background(pool.WithClient(ctx, client), p, staller)
			time.Sleep(300 * time.Millisecond)
		}
		require.NoError(t, p.Shutdown(ctx))
		require.Len(t, stalls, 2)
		for range 2 {
			s := <-stalls
			assert.Equal(t, time.Second, s.Held)
			assert.Contains(t, string(s.Stack), "pool_test."+s.Client)
			assert.Equal(t, 1, strings.Count(string(s.Stack), "Staller("), "%s", s.Stack)
		}
	})
}

func TestAGoroutineWithJobsOfTwoPoolsStallsInBoth(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		outer, outerStalls := newPoolWithStalls(t, pool.Config{})
		inner, innerStalls := newPoolWithStalls(t, pool.Config{})
		_, err := start(ctx, outer, func(ctx context.Context) (int, error) { return pool.Inline(ctx, inner, firstStaller) })
		require.NoError(t, err)
		assert.Contains(t, string((<-outerStalls).Stack), "firstStaller")
		assert.Contains(t, string((<-innerStalls).Stack), "firstStaller")
	})
}

func TestJobsThatYieldOffloadOrFinishDoNotStall(t *testing.T) {
	for _, slice := range []time.Duration{0, time.Hour} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p, stalls := newPoolWithStalls(t, pool.Config{Workers: 1, StallAfter: 10 * time.Millisecond, Slice: slice})
			submit(ctx, t, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, firstStaller) })
			for range 10 {
				submit(ctx, t, p, func(context.Context) (int, error) {
					time.Sleep(9 * time.Millisecond)
					return 0, nil
				})
			}
			submit(ctx, t, p, workUntilCanceled)
			time.Sleep(time.Second)
			assert.Empty(t, stalls)
		})
	}
}

func TestEachStallOfOneJobIsReported(t *testing.T) {
	for _, slice := range []time.Duration{0, time.Hour} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p, stalls := newPoolWithStalls(t, pool.Config{Slice: slice})
			_, err := pool.Do(ctx, p, func(ctx context.Context) (_ int, err error) {
				for range 3 {
					time.Sleep(time.Minute)
					err = pool.Yield(ctx)
				}
				return 0, err
			})
			require.NoError(t, err)
			assert.Len(t, stalls, 3)
		})
	}
}

func TestWatchdogDoesNotHideADeadlock(t *testing.T) {
	report := testutil.Survey(t, func(t testing.TB, _ context.Context) {
		p, _ := newPoolWithStalls(t, pool.Config{})
		_, _ = pool.Do(context.Background(), p, untilCanceled)
	})
	require.Len(t, report.Failures, 1)
	assert.Equal(t, "deadlock", report.Failures[0].Kind)
}

func TestCloseWaitsForOnStall(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var returned atomic.Bool
		p := newPool(t, pool.Config{OnStall: func(pool.Stall) {
			time.Sleep(time.Hour)
			returned.Store(true)
			runtime.Goexit() // as t.Fatal would
		}})
		submit(ctx, t, p, firstStaller)
		time.Sleep(2 * time.Second)
		require.NoError(t, p.Close())
		assert.True(t, returned.Load())
	})
}

func TestAStallIsLoggedAsText(t *testing.T) {
	var text, json strings.Builder
	log := slog.New(slog.NewMultiHandler(slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&json, nil)))
	log.Warn("stalled", "job", pool.Stall{Client: "a", Held: time.Second, Stack: []byte("goroutine 7:\nmain.f()")})
	log.Warn("stalled", "job", pool.Stall{Held: time.Minute})
	assert.Contains(t, text.String(), `job.client=a job.held=1s job.stack="goroutine 7:\nmain.f()"`)
	assert.Contains(t, text.String(), `job.client="" job.held=1m0s`+"\n")
	assert.Contains(t, json.String(), `"job":{"client":"a","held":1000000000,"stack":"goroutine 7:\nmain.f()"}`)
}

func spinUntil(stop *atomic.Bool) {
	for !stop.Load() {
		continue
	}
}

func TestStallShowsAJobThatIsComputing(t *testing.T) {
	p, stalls := newPoolWithStalls(t, pool.Config{StallAfter: 20 * time.Millisecond})
	var stop atomic.Bool
	defer stop.Store(true)
	submit(t.Context(), t, p, func(ctx context.Context) (int, error) {
		for !stop.Load() { // a busy machine may stall it before it gets here
			var round atomic.Bool
			time.AfterFunc(100*time.Millisecond, func() { round.Store(true) })
			spinUntil(&round)
			_ = pool.Yield(ctx)
		}
		return 0, nil
	})
	for limit := time.After(time.Minute); ; {
		select {
		case s := <-stalls:
			assert.GreaterOrEqual(t, s.Held, 20*time.Millisecond)
			if strings.Contains(string(s.Stack), "spinUntil") {
				return
			}
		case <-limit:
			t.Fatal("no stall showed spinUntil")
		}
	}
}
