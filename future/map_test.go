package future_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func sleepFor(ctx context.Context, seconds int) (int, error) { return after(seconds, -seconds)(ctx) }

// counting yields 0, 1, 2 and so on up to n, and counts what it has yielded.
func counting(n int, yielded *int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := range n {
			if *yielded++; !yield(i) {
				return
			}
		}
	}
}

func TestMapAndEachRunLimitAtATime(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		in := []int{4, 1, 2, 3}
		for limit, want := range map[int]int{1: 10, 2: 6, 3: 4, 1 << 30: 4} {
			elapsed := stopwatch()
			out, err := future.Map(ctx, in, limit, sleepFor)
			require.NoError(t, err)
			assert.Equal(t, []int{-4, -1, -2, -3}, out)
			assert.Equal(t, want, elapsed(), "Map, limit %d", limit)

			elapsed = stopwatch()
			require.NoError(t, future.Each(ctx, slices.Values(in), limit, func(ctx context.Context, v int) error {
				return errorOf(sleepFor(ctx, v))
			}))
			assert.Equal(t, want, elapsed(), "Each, limit %d", limit)
		}
	})
}

func TestMapOverAMillionItemsUsesLimitGoroutines(t *testing.T) {
	before := runtime.NumGoroutine()
	out, err := future.Map(t.Context(), make([]struct{}, 1_000_000), 4, func(context.Context, struct{}) (int, error) {
		return runtime.NumGoroutine(), nil
	})
	require.NoError(t, err)
	assert.LessOrEqual(t, slices.Max(out), before+4)
}

func TestMapStopsAtTheFirstError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		fns := []future.Func[int]{ignoringCancel(2, 7, nil), ignoringCancel(1, 0, errFirst), mustNotRun(t)}
		out, err := future.Map(ctx, fns, 2, func(ctx context.Context, fn future.Func[int]) (int, error) { return fn(ctx) })
		assert.Same(t, errFirst, err)
		assert.Nil(t, out)
	})
}

func TestACanceledMapIsNoSuccessEvenIfFnIgnoresItsContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		out, err := future.Map(cancelAfter(ctx, 3, waittest.ErrCause), make([]int, 10), 2,
			func(ctx context.Context, _ int) (int, error) { return ignoringCancel(2, 7, nil)(ctx) })
		waittest.Canceled(t, err)
		assert.Nil(t, out)
	})
	waittest.Canceled(t, errorOf(future.Map(waittest.Done(t.Context()), nil, 1, sleepFor)))
}

func TestMapReturnsEveryResultOrAnError(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		if out, err := future.Map(ctx, []int{1, 2, 3, 4}, 2, sleepFor); err == nil {
			assert.Equal(t, []int{-1, -2, -3, -4}, out)
		} else {
			assert.Nil(t, out)
		}
	})
}

func TestEachTakesNoValueAfterAFailure(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		yielded := 0
		assert.Same(t, errFirst, future.Each(ctx, counting(100, &yielded), 1, func(_ context.Context, v int) error {
			if v == 2 {
				return errFirst
			}
			return nil
		}))
		assert.Equal(t, 3, yielded)
	})
}

func TestEachGivesFnEveryValueThatItTook(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		yielded := 0
		var given atomic.Int32
		in := func(yield func(int) bool) {
			counting(5, &yielded)(func(v int) bool {
				testutil.Point(ctx)
				return yield(v)
			})
		}
		err := future.Each(ctx, in, 2, func(ctx context.Context, v int) error {
			given.Add(1)
			return errorOf(sleepFor(ctx, v))
		})
		assert.EqualValues(t, yielded, given.Load())
		assert.False(t, err == nil && yielded < 5)
	})
}

func TestEachFailsIfACancelEndedItsInput(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx = cancelAfter(ctx, 1, waittest.ErrCause)
		in := func(func(int) bool) { <-ctx.Done() }
		waittest.Canceled(t, future.Each(ctx, in, 1, func(context.Context, int) error { return nil }))
	})
}

func TestASlowItemOfALongMapHoldsUpNoOther(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, n := range []int{300, 1001, 50_003} {
			in := make([]int, n)
			for i := range in {
				in[i] = i
			}
			var others sync.WaitGroup
			others.Add(n - 1) // panics if an item is given out twice
			out, err := future.Map(ctx, in, 3, func(_ context.Context, i int) (int, error) {
				if i == 0 {
					others.Wait()
				} else {
					others.Done()
				}
				return i, nil
			})
			require.NoError(t, err)
			assert.Equal(t, in, out)
		}
	})
}
