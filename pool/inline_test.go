package pool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/stack"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

// The tests that use eachStarter cover what Inline has in common with Do.

func TestInlineWaits(t *testing.T) {
	for name, ahead := range map[string]int{"for a slot": 0, "for room": 1} {
		t.Run(name, func(t *testing.T) {
			waittest.Check(t, func(t testing.TB) waittest.Wait {
				p := newPool(t, pool.Config{Workers: 1, Queue: 1})
				release := holdSlot(t, p)
				for range ahead {
					submit(t.Context(), t, p, answer)
				}
				ran := false
				once := future.Void(func(context.Context) error {
					assert.False(t, ran, "a call that failed had run its job")
					ran = true
					return nil
				})
				return waittest.Wait{
					Call:    func(ctx context.Context) error { return errorOf(pool.Inline(ctx, p, once)) },
					Release: release,
				}
			})
		})
	}
}

func TestInlineRunsOnTheCallersGoroutineAndStartsNoOther(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, before := newPool(t, pool.Config{Workers: 1}), workers()
		inline.background(ctx, p, sleepASecond)
		id, err := pool.Inline(ctx, p, func(context.Context) (int, error) { return stack.Current().ID, nil })
		require.NoError(t, err)
		assert.Equal(t, stack.Current().ID, id)
		assert.LessOrEqual(t, workers(), before)
	})
}

func TestAPanicInInlineIsTheCallersOwnAndFreesTheSlot(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		var kept context.Context
		assert.PanicsWithValue(t, "boom", func() {
			_, _ = pool.Inline(ctx, p, func(ctx context.Context) (int, error) {
				kept = ctx
				return pool.Blocking(ctx, explode)
			})
		})
		assert.ErrorIs(t, kept.Err(), context.Canceled)
		assert.Equal(t, pool.Stats{Completed: 1}, p.Stats())
	})
}

func TestGoexitInInlineEndsTheCallerAndFreesTheSlot(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1})
		go func() {
			_, _ = pool.Inline(ctx, p, exit)
			t.Error("Inline returned")
		}()
		synctest.Wait()
		assert.Equal(t, pool.Stats{Completed: 1}, p.Stats())
	})
}

func TestInlineUnderAJobOfTheSamePoolIsRefused(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		for _, nested := range []func(context.Context) (int, error){
			func(ctx context.Context) (int, error) { return pool.Inline(ctx, p, answer) },
			func(ctx context.Context) (int, error) { return pool.Do(pool.WithClient(ctx, "other"), p, answer) },
		} {
			assert.Equal(t, pool.ErrNested, errorOf(start(ctx, p, nested)))
			v, err := start(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, nested) })
			assert.NoError(t, err)
			assert.Equal(t, 42, v)
		}
	})
}

func TestInlineJobsTakeTurnsWithOthersWhenTheyYield(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p, tr := newPool(t, pool.Config{Workers: 1}), new(trace)
		long := func(name string) future.Func[int] {
			return func(ctx context.Context) (_ int, err error) {
				for range 3 {
					tr.add(name)
					time.Sleep(time.Second)
					err = pool.Yield(ctx)
				}
				return 0, err
			}
		}
		inline.background(ctx, p, long("a"))
		start.background(ctx, p, long("b"))
		require.NoError(t, p.Shutdown(ctx))
		assert.Equal(t, []string{"a", "b", "a", "b", "a", "b"}, tr.settled())
	})
}
