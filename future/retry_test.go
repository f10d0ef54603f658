package future_test

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

// inTurn returns a Func that calls the next of fns each time, and then repeats the last.
func inTurn(calls *int, fns ...future.Func[int]) future.Func[int] {
	return func(ctx context.Context) (int, error) {
		*calls++
		return fns[min(*calls, len(fns))-1](ctx)
	}
}

var failsAtOnce = ignoringCancel(0, 0, errFirst)

func TestRetryFollowsTheRulesOfAWait(t *testing.T) {
	waittest.Check(t, func(testing.TB) waittest.Wait {
		var up atomic.Bool
		fn := future.Retry(future.Backoff{First: time.Minute}, func(context.Context) (int, error) {
			if !up.CompareAndSwap(true, false) {
				return 0, errFirst
			}
			return 1, nil
		})
		return waittest.Wait{Call: void(fn), Release: func() { up.Store(true) }}
	})
}

func TestThePauseDoublesUpToMax(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		backoff future.Backoff
		longest []time.Duration
	}{
		"defaults":                    {future.Backoff{}, []time.Duration{100 * ms, 200 * ms, 400 * ms}},
		"the default Max":             {future.Backoff{First: 20_000 * ms}, []time.Duration{20_000 * ms, 30_000 * ms, 30_000 * ms}},
		"Max below the default First": {future.Backoff{Max: 10 * ms}, []time.Duration{10 * ms, 10 * ms}},
		"First above the default Max": {future.Backoff{First: time.Hour}, []time.Duration{time.Hour, time.Hour}},
		"no limit":                    {future.Backoff{First: 1, Max: math.MaxInt64}, []time.Duration{1, 2, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				var pauses []time.Duration
				b, start := c.backoff, time.Now()
				b.Attempts = len(c.longest) + 1
				b.OnRetry = func(err error, pause time.Duration) {
					assert.Same(t, errFirst, err)
					pauses = append(pauses, pause)
				}
				assert.Same(t, errFirst, errorOf(future.Retry(b, failsAtOnce)(ctx)))
				require.Len(t, pauses, len(c.longest))
				for i, pause := range pauses {
					assert.LessOrEqual(t, pause, c.longest[i])
					assert.GreaterOrEqual(t, pause, c.longest[i]/2)
					start = start.Add(pause)
				}
				assert.Zero(t, time.Since(start))
			})
		})
	}
}

func TestPausesVaryAndNeverOverflow(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		seen := map[time.Duration]bool{}
		b := future.Backoff{Attempts: 200, First: time.Second, Max: time.Second, OnRetry: func(_ error, pause time.Duration) {
			assert.GreaterOrEqual(t, pause, time.Second/2)
			seen[pause] = true
		}}
		require.Error(t, errorOf(future.Retry(b, failsAtOnce)(ctx)))
		assert.Greater(t, len(seen), 100)
	})
}

func TestPausesDoNotVaryUnderTheExplorer(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		b := future.Backoff{Attempts: 2, OnRetry: func(_ error, pause time.Duration) { assert.Equal(t, 100*time.Millisecond, pause) }}
		assert.Error(t, errorOf(future.Retry(b, failsAtOnce)(ctx)))
	})
}

func TestWhatRetryReturns(t *testing.T) {
	second := ignoringCancel(0, 0, errSecond)
	onlyFirst := func(err error) bool { return errors.Is(err, errFirst) }
	for name, c := range map[string]struct {
		backoff future.Backoff
		fns     []future.Func[int]
		calls   int
		err     error
	}{
		"a success":             {future.Backoff{}, []future.Func[int]{failsAtOnce, after(0, 1)}, 2, nil},
		"the last failure":      {future.Backoff{Attempts: 3}, []future.Func[int]{failsAtOnce, second}, 3, errSecond},
		"a rejected error":      {future.Backoff{If: onlyFirst}, []future.Func[int]{failsAtOnce, second}, 2, errSecond},
		"an attempt's timeout":  {future.Backoff{}, []future.Func[int]{future.Timeout(time.Second, untilCanceled), after(0, 1)}, 2, nil},
		"a long attempt resets": {future.Backoff{Attempts: 3, ResetAfter: time.Second}, []future.Func[int]{failsAtOnce, failsAtOnce, ignoringCancel(1, 0, errFirst), second}, 5, errSecond},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				calls := 0
				assert.Equal(t, c.err, errorOf(future.Retry(c.backoff, inTurn(&calls, c.fns...))(ctx)))
				assert.Equal(t, c.calls, calls)
			})
		})
	}
}

func TestACanceledRetryMatchesTheLastFailure(t *testing.T) {
	for name, c := range map[string]struct {
		first time.Duration
		fns   []future.Func[int]
	}{
		"in a pause":               {time.Hour, []future.Func[int]{failsAtOnce}},
		"in an attempt":            {1, []future.Func[int]{failsAtOnce, untilCanceled}},
		"in an attempt that fails": {1, []future.Func[int]{ignoringCancel(2, 0, errFirst)}},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				ctx, calls := cancelAfter(ctx, 1, waittest.ErrCause), 0
				err := errorOf(future.Retry(future.Backoff{First: c.first}, inTurn(&calls, c.fns...))(ctx))
				waittest.Canceled(t, err)
				assert.ErrorIs(t, err, errFirst)
				assert.True(t, await.IsOnlyCancellation(ctx, err))
				assert.Len(t, c.fns, calls)
			})
		})
	}
}

func TestACanceledRetryKeepsASuccessAFinalFailureAndAPanic(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		v, err := future.Retry(future.Backoff{}, ignoringCancel(2, 7, nil))(cancelAfter(ctx, 1, nil))
		require.NoError(t, err)
		assert.Equal(t, 7, v)

		_, err = future.Retry(future.Backoff{Attempts: 1}, ignoringCancel(2, 0, errFirst))(cancelAfter(ctx, 1, nil))
		assert.Same(t, errFirst, err)

		ctx = cancelAfter(ctx, 1, nil)
		_, err = future.Retry(future.Backoff{}, panicsOnCancel)(ctx)
		assert.ErrorAs(t, err, new(*future.PanicError))
		assert.False(t, await.IsOnlyCancellation(ctx, err))
	})
}

func TestRetryDoesNotPausePastTheDeadline(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		b := future.Backoff{First: time.Minute, OnRetry: func(error, time.Duration) { t.Error("OnRetry was called") }}
		assert.Same(t, errFirst, errorOf(future.Timeout(10*time.Second, future.Retry(b, failsAtOnce))(ctx)))
		assert.Zero(t, elapsed())
	})
}

func TestRetryRefusesMistakes(t *testing.T) {
	for _, b := range []future.Backoff{{Attempts: -1}, {First: -1}, {Max: -1}, {ResetAfter: -1}} {
		assert.Contains(t, panicOf(func() { future.Retry(b, failsAtOnce) }), "future.Retry: Backoff.")
	}
	assert.PanicsWithValue(t, "future.Retry: fn is nil", func() { future.Retry[int](future.Backoff{}, nil) })
}
