package future_test

import (
	"context"
	"math"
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

// numbered returns a Func that returns the number of each run, after some seconds.
func numbered(seconds int) future.Func[int] {
	var runs atomic.Int32
	return func(ctx context.Context) (int, error) { return after(seconds, int(runs.Add(1)))(ctx) }
}

func TestAFlightIsSharedByKeyAndOnlyWhileItRuns(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			f   future.Flight[float64, int]
			wg  sync.WaitGroup
			got [6]int
		)
		fn := numbered(1)
		for i, key := range []float64{1, 2, 1, math.NaN(), math.NaN()} {
			wg.Go(func() { got[i], _ = f.Do(ctx, key, fn) })
			synctest.Wait()
		}
		wg.Wait()
		got[5], _ = f.Do(ctx, 1, fn)
		assert.Equal(t, [6]int{1, 2, 1, 3, 4, 5}, got)
	})
}

func TestTheRunHasTheFirstCallersValuesButNotItsDeadline(t *testing.T) {
	ctx, stop := context.WithTimeout(context.WithValue(t.Context(), key("k"), 1), time.Hour)
	defer stop()
	inner, err := new(future.Flight[int, context.Context]).Do(ctx, 0, func(ctx context.Context) (context.Context, error) {
		return ctx, nil
	})
	require.NoError(t, err)
	assert.Equal(t, 1, inner.Value(key("k")))
	_, has := inner.Deadline()
	assert.False(t, has)
}

func TestNoCallersCancelFailsAnother(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var (
			f  future.Flight[int, int]
			wg sync.WaitGroup
		)
		defer wg.Wait()
		slowToStop := func(ctx context.Context) (int, error) {
			defer time.Sleep(2 * time.Second)
			return after(5, 7)(ctx)
		}
		for _, delay := range []time.Duration{0, time.Second} {
			wg.Go(func() {
				time.Sleep(delay)
				_, _ = f.Do(ctx, 0, slowToStop)
			})
		}
		time.Sleep(1500 * time.Millisecond)
		assert.NoError(t, errorOf(f.Do(t.Context(), 0, slowToStop)))
	}, testutil.Schedules(3))
}

func TestACallerWhoArrivesDuringACancelWaitsAndStartsAfresh(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			f  future.Flight[int, int]
			wg sync.WaitGroup
		)
		defer wg.Wait()
		elapsed := stopwatch()
		wg.Go(func() {
			v, err := f.Do(cancelAfter(ctx, 1, nil), 0, ignoringCancel(5, 10, nil))
			assert.NoError(t, err, "the last to leave gets a late success")
			assert.Equal(t, 10, v)
		})
		time.Sleep(2 * time.Second)
		waittest.Canceled(t, errorOf(f.Do(cancelAfter(ctx, 1, waittest.ErrCause), 0, mustNotRun(t))))
		v, err := f.Do(ctx, 0, after(1, 11))
		require.NoError(t, err)
		assert.Equal(t, 11, v)
		assert.Equal(t, 6, elapsed())
	})
}

func TestAFlightsPanicReachesEveryCaller(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			f  future.Flight[int, int]
			wg sync.WaitGroup
		)
		for range 3 {
			wg.Go(func() { assertExploded(t, panicOf(func() { _, _ = f.Do(ctx, 0, explode) })) })
		}
		wg.Wait()
		assert.NoError(t, errorOf(f.Do(ctx, 0, after(0, 7))))
	})
}

func TestALazyKeepsOnlyASuccess(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		runs := []future.Func[int]{ignoringCancel(0, 0, errFirst), untilCanceled, explode, after(1, 7)}
		lazy := future.NewLazy(func(ctx context.Context) (int, error) {
			fn := runs[0]
			runs = runs[1:]
			return fn(ctx)
		})
		assert.Same(t, errFirst, errorOf(lazy.Await(ctx)))
		waittest.Canceled(t, errorOf(lazy.Await(cancelAfter(ctx, 1, waittest.ErrCause))))
		assertExploded(t, panicOf(func() { _, _ = lazy.Await(ctx) }))
		for range 2 {
			v, err := lazy.Await(ctx)
			require.NoError(t, err)
			assert.Equal(t, 7, v)
		}
		waittest.Canceled(t, errorOf(lazy.Await(waittest.Done(ctx))))
	})
}

func TestEveryoneGetsTheSameValueFromALazy(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		lazy := future.NewLazy(numbered(1))
		var (
			wg  sync.WaitGroup
			got [3]int
		)
		for i := range got {
			wg.Go(func() {
				time.Sleep(time.Duration(i) * time.Second)
				var err error
				if got[i], err = lazy.Await(ctx); err != nil {
					got[i], _ = lazy.Await(t.Context())
				}
			})
		}
		wg.Wait()
		assert.Positive(t, got[0])
		assert.Equal(t, [3]int{got[0], got[0], got[0]}, got)
	}, testutil.Schedules(3))
}

func TestForgetStartsANewRunAndLeavesTheOldOneToItsCallers(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			f   future.Flight[int, int]
			wg  sync.WaitGroup
			got [3]int
		)
		fn := numbered(3)
		f.Forget(0) // there is nothing to forget yet
		wg.Go(func() { got[0], _ = f.Do(ctx, 0, fn) })
		time.Sleep(2 * time.Second)
		f.Forget(0)
		wg.Go(func() { got[1], _ = f.Do(ctx, 0, fn) })
		time.Sleep(2 * time.Second) // the end of the first run must not remove the second
		got[2], _ = f.Do(ctx, 0, fn)
		wg.Wait()
		assert.Equal(t, [3]int{1, 2, 2}, got)
	})
}
