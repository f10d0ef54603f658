package pool_test

import (
	"context"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestOnlyTheJobsOwnGoroutineGivesUpItsSlot(t *testing.T) {
	each := func(fn future.Func[int]) func(context.Context, int) (int, error) {
		return func(ctx context.Context, _ int) (int, error) { return fn(ctx) }
	}
	type place struct {
		givesUp bool
		run     func(context.Context, future.Func[int]) error
	}
	for name, c := range map[string]place{
		"the job": {true, func(ctx context.Context, fn future.Func[int]) error { return errorOf(fn(ctx)) }},
		"a Timeout": {true, func(ctx context.Context, fn future.Func[int]) error {
			return errorOf(future.Timeout(time.Hour, fn)(ctx))
		}},
		"Run's body": {true, func(ctx context.Context, fn future.Func[int]) error {
			return future.Run(ctx, func(ctx context.Context, _ *future.Scope) error { return errorOf(fn(ctx)) })
		}},
		"Go": {false, func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.Go(ctx, fn).Await(ctx)) }},
		"Scope.Go": {false, func(ctx context.Context, fn future.Func[int]) error {
			return future.Run(ctx, func(_ context.Context, s *future.Scope) error {
				s.Go(func(ctx context.Context) error { return errorOf(fn(ctx)) })
				return nil
			})
		}},
		"All": {false, func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.All(ctx, fn)) }},
		"Map": {false, func(ctx context.Context, fn future.Func[int]) error {
			return errorOf(future.Map(ctx, []int{1}, 1, each(fn)))
		}},
		"Flight": {false, func(ctx context.Context, fn future.Func[int]) error {
			return errorOf(new(future.Flight[int, int]).Do(ctx, 1, fn))
		}},
		"Set": {false, func(ctx context.Context, fn future.Func[int]) error {
			set := future.NewSet[int](ctx)
			defer set.Close()
			set.Go(fn)
			return errorOf(set.Next(ctx))
		}},
		"stream.Map": {false, func(ctx context.Context, fn future.Func[int]) error {
			s := stream.Map(ctx, stream.FromSeq(func(yield func(int) bool) { yield(1) }), 2, each(fn))
			defer s.Close()
			return errorOf(s.Next(ctx))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				p := newPool(t, pool.Config{Workers: 1})
				var othersRan atomic.Int64
				enqueue := func() {
					submit(ctx, t, p, func(context.Context) (int, error) { return int(othersRan.Add(1)), nil })
					time.Sleep(time.Second)
				}
				ran, err := pool.Do(ctx, p, func(ctx context.Context) (int64, error) {
					err := c.run(ctx, func(ctx context.Context) (int, error) {
						enqueue()
						assert.NoError(t, pool.Yield(ctx))
						return pool.Blocking(ctx, func(context.Context) (int, error) {
							enqueue()
							return 0, nil
						})
					})
					return othersRan.Load(), err
				})
				require.NoError(t, err)
				assert.Equal(t, map[bool]int64{true: 2}[c.givesUp], ran)
			})
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestWithoutASlotYieldChecksAndBlockingCalls(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		slotless := func(ctx context.Context) (int, error) {
			time.Sleep(time.Second)
			assert.NoError(t, pool.Yield(ctx))
			return pool.Blocking(ctx, answer)
		}
		v, err := slotless(ctx)
		assert.NoError(t, err)
		assert.Equal(t, 42, v)

		p := newPool(t, pool.Config{Workers: 1})
		v, err = pool.Do(ctx, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, slotless) })
		assert.NoError(t, err)
		assert.Equal(t, 42, v)
		assert.Equal(t, pool.Stats{Completed: 1}, p.Stats())
	})
}

// This test relies on the race detector, so the state has no lock and the clock is real.
func TestEventLoopJobsShareStateWithoutLocks(t *testing.T) {
	const callers, jobs = 9, 100
	loop := newPool(t, pool.Config{Workers: 1, Queue: 4, Slice: time.Nanosecond})
	var inside, steps, finished int
	step := func() {
		inside++
		runtime.Gosched()
		assert.Equal(t, 1, inside)
		steps++
		inside--
	}
	job := func(stop func()) future.Func[int] {
		return future.Recover(func(ctx context.Context) (int, error) {
			defer func() { finished++ }()
			step()
			_ = pool.Yield(ctx)
			step()
			_, _ = pool.Blocking(ctx, func(context.Context) (int, error) {
				runtime.Gosched()
				stop()
				return 0, nil
			})
			step()
			return pool.Blocking(ctx, explode)
		})
	}
	require.NoError(t, future.Run(t.Context(), func(_ context.Context, s *future.Scope) error {
		for _, start := range starters {
			for range callers / len(starters) {
				s.Go(func(ctx context.Context) error {
					for i := range jobs {
						ctx, stop := context.WithCancel(ctx)
						_, err := start(ctx, loop, job([]func(){stop, func() {}}[i%2]))
						assert.Error(t, err)
						stop()
					}
					return nil
				})
			}
		}
		return nil
	}))
	assert.Equal(t, callers*jobs, finished)
	assert.Equal(t, 3*callers*jobs, steps)
}

func TestPausedJobsLeaveNoMoreGoroutinesThanWorkers(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, before := newPool(t, pool.Config{Workers: 2}), workers()
		reply := future.NewPromise[int]()
		for range 100 {
			submit(ctx, t, p, func(ctx context.Context) (int, error) { return pool.Blocking(ctx, reply.Await) })
		}
		synctest.Wait()
		reply.Resolve(0)
		synctest.Wait()
		assert.LessOrEqual(t, workers()-before, 2)
		assert.Positive(t, workers())
	})
}

func workers() int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "pool.(*worker).serve(")
}
