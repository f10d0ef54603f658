package future_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

// collecting returns a Fanout that appends what it discards.
func collecting(discarded *[]int) future.Fanout[int] {
	return future.Fanout[int]{Discard: func(v int) { *discarded = append(*discarded, v) }}
}

func TestAllAndSettleKeepTheInputOrder(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		values, err := future.All(ctx, after(3, 10), after(1, 11), after(2, 12))
		require.NoError(t, err)
		assert.Equal(t, []int{10, 11, 12}, values)
		assert.Equal(t, 3, elapsed())

		assert.Equal(t,
			[]future.Result[int]{{Index: 0, Value: 10}, {Index: 1, Err: errFirst}},
			future.Settle(ctx, after(2, 10), ignoringCancel(1, 0, errFirst)))
	})
}

func TestAllFailsFastAndDiscardsEverySuccess(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		values, err := collecting(&discarded).All(ctx, after(1, 10), untilCanceled, ignoringCancel(2, 0, errFirst), ignoringCancel(3, 13, nil))
		assert.Same(t, errFirst, err)
		assert.Nil(t, values)
		assert.Equal(t, []int{10, 13}, discarded)
	})
}

func TestRaceTakesTheFirstToFinishAndAnyTheFirstToSucceed(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		fns := []future.Func[int]{untilCanceled, ignoringCancel(3, 11, nil), ignoringCancel(2, 12, nil), ignoringCancel(1, 0, errFirst)}
		var discarded []int
		assert.Same(t, errFirst, errorOf(collecting(&discarded).Race(ctx, fns...)))
		assert.Equal(t, []int{11, 12}, discarded)

		discarded = nil
		v, err := collecting(&discarded).Any(ctx, fns...)
		require.NoError(t, err)
		assert.Equal(t, 12, v)
		assert.Equal(t, []int{11}, discarded)
	})
}

func TestAnyJoinsTheErrorsInInputOrder(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		assert.Equal(t, errors.Join(errFirst, errSecond), errorOf(future.Any(ctx, ignoringCancel(2, 0, errFirst), ignoringCancel(1, 0, errSecond))))

		_, err := future.Any(cancelAfter(ctx, 2, waittest.ErrCause), untilCanceled, ignoringCancel(1, 0, errFirst), untilCanceled)
		assert.EqualError(t, err, "first\ncontext canceled: the cause")
	})
}

func TestAnyKeepsEveryErrorAndStillReportsACancel(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		fns := append(slices.Repeat([]future.Func[int]{ignoringCancel(1, 0, errFirst)}, 150), untilCanceled, ignoringCancel(1, 0, errSecond))
		_, err := future.Any(cancelAfter(ctx, 2, waittest.ErrCause), fns...)
		waittest.Canceled(t, err)
		assert.ErrorIs(t, err, errSecond)
	})
}

func TestNoFunctions(t *testing.T) {
	ctx := t.Context()
	values, err := future.All[int](ctx)
	assert.NoError(t, err)
	assert.Empty(t, values)
	assert.Empty(t, future.Settle[int](ctx))
	assert.EqualError(t, errorOf(future.Race[int](ctx)), "future: no functions to run")
	assert.EqualError(t, errorOf(future.Any[int](ctx)), "future: no functions to run")
	waittest.Canceled(t, errorOf(future.All[int](waittest.Done(ctx))))
}

func TestLimitAndStaggerPaceTheStarts(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		startsOf := func(f future.Fanout[int], fns ...future.Func[int]) []int {
			elapsed, starts := stopwatch(), make([]int, len(fns))
			for i, fn := range fns {
				fns[i] = func(ctx context.Context) (int, error) {
					starts[i] = elapsed()
					return fn(ctx)
				}
			}
			f.Settle(ctx, fns...)
			return starts
		}
		assert.Equal(t, []int{0, 0, 2, 5}, startsOf(future.Fanout[int]{Limit: 2}, after(5, 0), after(2, 0), after(9, 0), after(1, 0)))
		assert.Equal(t, []int{0, 10, 13, 23},
			startsOf(future.Fanout[int]{Stagger: 10 * time.Second}, after(1, 0), ignoringCancel(3, 0, errFirst), after(99, 0), after(1, 0)),
			"a failure cuts the pause short, and a success does not")
		assert.Equal(t, []int{0, 5, 7},
			startsOf(future.Fanout[int]{Limit: 1, Stagger: 2 * time.Second}, after(5, 0), after(1, 0), after(1, 0)))
	})
}

func TestAHedgeThatIsNotNeededIsNeverStarted(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		elapsed := stopwatch()
		hedged := future.Fanout[int]{Stagger: time.Hour}
		require.NoError(t, errorOf(hedged.Any(ctx, after(1, 7), mustNotRun(t))))
		assert.Equal(t, 1, elapsed())

		results := hedged.Settle(cancelAfter(ctx, 2, waittest.ErrCause), after(1, 7), mustNotRun(t))
		assert.Equal(t, 3, elapsed(), "a cancel ends the pause")
		assert.Equal(t, 7, results[0].Value)
		waittest.Canceled(t, results[1].Err)
	})
}

func TestAPanicDiscardsEverySuccessEvenTheWinners(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		assertExploded(t, panicOf(func() {
			collecting(&discarded).Settle(ctx, ignoringCancel(0, 10, nil), untilCanceled, explode, ignoringCancel(2, 13, nil))
		}))
		assertExploded(t, panicOf(func() { _, _ = collecting(&discarded).Race(ctx, explode, ignoringCancel(0, 20, nil)) }))
		assert.Equal(t, []int{10, 13, 20}, discarded)
	})
}

func TestADiscardThatPanicsDoesNotCostTheOtherValues(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		f := future.Fanout[int]{Discard: func(v int) {
			if discarded = append(discarded, v); v == 11 {
				panic("hook")
			}
		}}
		assert.PanicsWithValue(t, "hook", func() {
			_, _ = f.Any(ctx, ignoringCancel(1, 10, nil), ignoringCancel(2, 11, nil), ignoringCancel(3, 12, nil))
		})
		assert.ElementsMatch(t, []int{10, 11, 12}, discarded)
	})
}

func TestEveryValueIsReturnedOrDiscardedWhereverTheCancelFalls(t *testing.T) {
	one := func(v int, err error) []int {
		if err != nil {
			return nil
		}
		return []int{v}
	}
	for name, combine := range map[string]func(context.Context, future.Fanout[int], []future.Func[int]) []int{
		"Race": func(ctx context.Context, f future.Fanout[int], fns []future.Func[int]) []int {
			return one(f.Race(ctx, fns...))
		},
		"Any": func(ctx context.Context, f future.Fanout[int], fns []future.Func[int]) []int {
			return one(f.Any(ctx, fns...))
		},
		"All": func(ctx context.Context, f future.Fanout[int], fns []future.Func[int]) []int {
			values, _ := f.All(ctx, fns...)
			return values
		},
		"Settle": func(ctx context.Context, f future.Fanout[int], fns []future.Func[int]) (values []int) {
			for _, r := range f.Settle(ctx, fns...) {
				values = append(values, one(r.Value, r.Err)...)
			}
			return values
		},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Explore(t, func(t testing.TB, ctx context.Context) {
				conns := testutil.NewLedger[int](t)
				var fns []future.Func[int]
				for i := range 3 {
					fns = append(fns, func(ctx context.Context) (int, error) {
						if _, err := after(1, 0)(ctx); err != nil {
							return 0, err
						}
						time.Sleep(3 * time.Second)
						return conns.Open(i), nil
					})
				}
				for _, conn := range combine(ctx, future.Fanout[int]{Limit: 2, Stagger: 2 * time.Second, Discard: conns.Close}, fns) {
					conns.Close(conn)
				}
			})
		})
	}
}
