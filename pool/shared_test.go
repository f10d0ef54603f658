package pool_test

import (
	"context"
	"runtime/pprof"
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

func TestASharedRunIsNotPartOfTheJobThatStartedIt(t *testing.T) {
	sharers := map[string]func(future.Func[int]) future.Func[int]{
		"Lazy": func(fn future.Func[int]) future.Func[int] { return future.NewLazy(fn).Await },
		"Flight": func(fn future.Func[int]) future.Func[int] {
			var f future.Flight[int, int]
			return func(ctx context.Context) (int, error) { return f.Do(ctx, 0, fn) }
		},
	}
	for name, share := range sharers {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{Workers: 1})
			load := share(func(ctx context.Context) (int, error) {
				time.Sleep(2 * time.Second)
				return pool.Do(ctx, p, answer)
			})
			submit(ctx, t, p, func(ctx context.Context) (int, error) {
				defer time.Sleep(time.Minute) // holds the slot again when the run calls Do
				return pool.Blocking(ctx, future.Timeout(time.Second, load))
			})
			synctest.Wait()
			v, err := load(ctx)
			require.NoError(t, err, name)
			assert.Equal(t, 42, v, name)
		})
	}
}

func TestAJobThatHoldsItsSlotWhileASharedRunNeedsItIsReportedAndCanBeCanceled(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p, stalls := newPoolWithStalls(t, pool.Config{Workers: 1})
		lazy := future.NewLazy(func(ctx context.Context) (int, error) { return pool.Do(ctx, p, mustNotRun(t)) })
		_, err := start(ctx, p, future.Timeout(time.Minute, lazy.Await))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		require.Len(t, stalls, 1)
		assert.Contains(t, string((<-stalls).Stack), "future.(*Lazy")
	})
}

// labelsOf returns the profiler labels of the goroutines that are running function.
func labelsOf(function string) (labels []string) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for entry := range strings.SplitSeq(profile.String(), "\n\n") {
		if _, rest, ok := strings.Cut(entry, "# labels: "); ok && strings.Contains(entry, function) {
			if line, _, _ := strings.Cut(rest, "\n"); line != "{}" {
				labels = append(labels, line)
			}
		}
	}
	return labels
}

func ownLabels() string { return strings.Join(labelsOf("pool_test.ownLabels"), "") }

func TestAJobRunsUnderItsCallersProfilerLabels(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		var got []string
		for _, labels := range [][]string{{"user", "a"}, {"user", "b"}, nil, {"route", "c"}} {
			pprof.Do(ctx, pprof.Labels(labels...), func(ctx context.Context) {
				_, err := start(ctx, p, func(context.Context) (int, error) {
					got = append(got, ownLabels())
					return 0, nil
				})
				require.NoError(t, err)
			})
		}
		assert.Equal(t, []string{`{"user":"a"}`, `{"user":"b"}`, "", `{"route":"c"}`}, got)
		synctest.Wait()
		assert.Empty(t, labelsOf("pool.(*worker)"), "an idle worker")
	})
}

func TestAWorkerStartedByAPausingJobDoesNotKeepItsLabels(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		pprof.Do(ctx, pprof.Labels("user", "a"), func(ctx context.Context) {
			start.background(ctx, p, func(ctx context.Context) (int, error) {
				time.Sleep(time.Second)
				return pool.Blocking(ctx, untilCanceled)
			})
		})
		labels, err := pool.Do(ctx, p, func(context.Context) (string, error) { return ownLabels(), nil })
		require.NoError(t, err)
		assert.Empty(t, labels)
	})
}

func TestAWorkerStartedByAFinishingInlineJobDoesNotKeepItsLabels(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		pprof.Do(ctx, pprof.Labels("user", "a"), func(ctx context.Context) {
			inline.background(ctx, p, sleepASecond)
		})
		labels, err := pool.Do(ctx, p, func(context.Context) (string, error) { return ownLabels(), nil })
		require.NoError(t, err)
		assert.Empty(t, labels)
	})
}

func TestAJobKeepsTheLabelOfNoLeaks(t *testing.T) {
	testutil.NoLeaks(t)
	want := ownLabels()
	require.NotEmpty(t, want)
	p := newPool(t, pool.Config{Workers: 1})
	for range 2 {
		got, err := pool.Do(t.Context(), p, func(context.Context) (string, error) { return ownLabels(), nil })
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
