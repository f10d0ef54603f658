package future

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Func is work that has not been started. Its context ends when it returns, so
// its result must not depend on that context. For example, it should read an HTTP
// response's body instead of returning the response.
type Func[T any] = func(context.Context) (T, error)

// Void returns a Func that calls fn, which returns only an error.
func Void(fn func(context.Context) error) Func[struct{}] {
	arg.NotNil("future.Void", "fn", fn == nil)
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) }
}

// Recover returns a Func that calls fn and turns its panic into an error of type
// [*PanicError].
func Recover[T any](fn Func[T]) Func[T] {
	arg.NotNil("future.Recover", "fn", fn == nil)
	return func(ctx context.Context) (v T, err error) {
		task.Guard(func() { v, err = fn(ctx) }, func(recovered any) { _, err = abnormalExit(recovered) })
		return v, err
	}
}

// Timeout returns a Func that calls fn on the same goroutine, with a context that
// ends when the duration d has passed since that call began. If the context is
// already done, as it is when d is not positive, fn is not called.
//
// # Cancel safety
//
// When the time is up, the Func still waits for fn and returns what fn returns,
// even if that is a success. So no result is lost.
func Timeout[T any](d time.Duration, fn Func[T]) Func[T] {
	arg.NotNil("future.Timeout", "fn", fn == nil)
	return func(ctx context.Context) (v T, err error) {
		ctx, stop := context.WithTimeout(ctx, d)
		defer stop()
		if err := await.Check(ctx); err != nil {
			return v, err
		}
		v, err = fn(ctx)
		return v, await.AddCause(ctx, err)
	}
}
