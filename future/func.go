package future

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// Each function in this file returns a wrapper, which must begin by checking whether it
// is only being asked for its name: see registry.Name.
func init() { registry.DeclareWrappers() }

// A Func is work that has not been started. Its context ends when it returns, so
// its result must not depend on that context. For example, it should read an HTTP
// response's body instead of returning the response.
type Func[T any] = func(context.Context) (T, error)

// Void returns a Func that calls fn, which returns only an error.
func Void(fn func(context.Context) error) Func[struct{}] {
	arg.NotNil("future.Void", "fn", fn == nil)
	return func(ctx context.Context) (struct{}, error) {
		if n, asked := ctx.(*registry.Name); asked {
			*n = registry.NameAt(registry.Code(fn))
			return struct{}{}, nil
		}
		return struct{}{}, fn(ctx)
	}
}

// Named returns a Func that calls fn as a task with the given name, for package inspect
// and for cancel.Why. A task that has no name is known by that of its function.
//
// If the Func is what a task runs, or a job of pool.Do or pool.Submit, that task or job has
// the name. Anywhere else, as in a direct call or inside [Timeout], [Retry] or pool.Inline,
// each call is listed as a task of its own, on the caller's goroutine. An empty name leaves
// fn as it is.
func Named[T any](name string, fn Func[T]) Func[T] {
	arg.NotNil("future.Named", "fn", fn == nil)
	if name == "" {
		return fn
	}
	return func(ctx context.Context) (v T, err error) {
		if n, asked := ctx.(*registry.Name); asked {
			*n = registry.Name{Func: registry.NameOf(fn).Func, Given: name}
			return v, nil
		}
		if !registry.On() || registry.Claim(ctx) {
			return fn(ctx)
		}
		return registry.Call(registry.Add(ctx, registry.Origin{Name: name, Named: true, Site: why.CallSite(1)}), ctx, fn)
	}
}

// Recover returns a Func that calls fn and turns its panic into an error of type
// [*PanicError].
func Recover[T any](fn Func[T]) Func[T] {
	arg.NotNil("future.Recover", "fn", fn == nil)
	return func(ctx context.Context) (v T, err error) {
		if n, asked := ctx.(*registry.Name); asked {
			*n = registry.NameOf(fn)
			return v, nil
		}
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
		if n, asked := ctx.(*registry.Name); asked {
			*n = registry.NameOf(fn).AsInner()
			return v, nil
		}
		ctx, stop := why.WithTimeout(ctx, d)
		defer stop()
		if err := await.Check(ctx); err != nil {
			return v, err
		}
		// The task around a timeout is not overdue when the time is up, so inspect lists the
		// timeout itself.
		entry, inner := registry.Open(ctx, "future.Timeout")
		defer entry.Remove()
		entry.Enter(func() { v, err = fn(inner) })
		return v, await.AddCause(ctx, err)
	}
}

// retrying returns the result of [Retry].
func retrying[T any](b Backoff, fn Func[T]) Func[T] {
	return func(ctx context.Context) (v T, err error) {
		if n, asked := ctx.(*registry.Name); asked {
			*n = registry.NameOf(fn).AsInner()
			return v, nil
		}
		return retry(ctx, b, fn)
	}
}
