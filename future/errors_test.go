package future_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/testutil"
)

// everyCall runs a function through each call that inspects errors.
var everyCall = map[string]func(context.Context, future.Func[int]) error{
	"Run": func(ctx context.Context, fn future.Func[int]) error {
		return future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			s.Go(void(fn))
			future.Spawn(s, after(60, 0))
			return cancel.Sleep(ctx, time.Minute)
		})
	},
	"Run's body": func(ctx context.Context, fn future.Func[int]) error {
		return future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			s.Go(void(after(60, 0)))
			return errorOf(fn(ctx))
		})
	},
	"Each": func(ctx context.Context, fn future.Func[int]) error {
		return future.Each(ctx, slices.Values([]int{1, 2}), 1, func(ctx context.Context, _ int) error { return errorOf(fn(ctx)) })
	},
	"Map": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(future.Map(ctx, []int{1, 2}, 2, func(ctx context.Context, _ int) (int, error) { return fn(ctx) }))
	},
	"All": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(future.All(ctx, fn, after(60, 0)))
	},
	"Any": func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.Any(ctx, fn, fn)) },
	"Timeout": func(ctx context.Context, fn future.Func[int]) error {
		return errorOf(future.Timeout(time.Hour, fn)(ctx))
	},
	"Lazy": func(ctx context.Context, fn future.Func[int]) error { return errorOf(future.NewLazy(fn).Await(ctx)) },
}

func TestAnyErrorCanBeAFailureOrACause(t *testing.T) {
	for kind, unusual := range errtest.Unusual() {
		t.Run(kind, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				for name, call := range everyCall {
					err := call(ctx, ignoringCancel(1, 0, unusual))
					assert.True(t, await.Is(err, unusual), name)
					assert.False(t, await.Is(err, context.Canceled), name)

					err = call(cancelAfter(ctx, 1, unusual), untilCanceled)
					assert.True(t, await.Is(err, unusual), name)
					assert.ErrorIs(t, err, context.Canceled, name)
				}
				task := future.Go(ctx, untilCanceled)
				task.Abort(unusual)
				err := errorOf(task.Await(ctx))
				assert.ErrorIs(t, err, future.ErrAborted)
				assert.True(t, await.Is(err, unusual))
			})
		})
	}
}
