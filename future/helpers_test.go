package future_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

var (
	errFirst  = errors.New("first")
	errSecond = errors.New("second")
)

type key string

// after returns a Func that returns v after some seconds, unless it is canceled.
func after(seconds, v int) future.Func[int] {
	return func(ctx context.Context) (int, error) {
		if err := cancel.Sleep(ctx, time.Duration(seconds)*time.Second); err != nil {
			return 0, err
		}
		return v, nil
	}
}

// ignoringCancel returns a Func that returns v and err after some seconds, even if
// it is canceled.
func ignoringCancel(seconds, v int, err error) future.Func[int] {
	return func(context.Context) (int, error) {
		time.Sleep(time.Duration(seconds) * time.Second)
		return v, err
	}
}

// untilCanceled waits for ctx and returns ctx.Err() without the cause, as most
// code does.
func untilCanceled(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func failsToFlush(ctx context.Context) (int, error) {
	return 0, errors.Join(errorOf(untilCanceled(ctx)), errSecond)
}

var panicsOnCancel = future.Recover(func(ctx context.Context) (int, error) { panic(errorOf(untilCanceled(ctx))) })

type errorList []string

func (e errorList) Error() string { return e[0] }

func explode(context.Context) (int, error) {
	time.Sleep(time.Second)
	panic(errFirst)
}

func goexit(context.Context) (int, error) {
	runtime.Goexit()
	return 0, nil
}

func mustNotRun(t testing.TB) future.Func[int] {
	return func(context.Context) (int, error) {
		t.Error("the function was started")
		return 0, nil
	}
}

// void drops fn's value, for Scope.Go.
func void(fn future.Func[int]) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := fn(ctx)
		return err
	}
}

func errorOf[T any](_ T, err error) error { return err }

// stopwatch returns a function that gives the whole seconds since this call.
func stopwatch() func() int {
	start := time.Now()
	return func() int { return int(time.Since(start) / time.Second) }
}

// cancelAfter returns a child of ctx that is canceled with cause after some seconds.
func cancelAfter(ctx context.Context, seconds int, cause error) context.Context {
	ctx, stop := context.WithCancelCause(ctx)
	time.AfterFunc(time.Duration(seconds)*time.Second, func() { stop(cause) })
	return ctx
}

// assertExploded asserts that v is explode's panic, with its first stack.
func assertExploded(t testing.TB, v any) {
	t.Helper()
	p, ok := v.(*future.PanicError)
	require.True(t, ok, "got %#v", v)
	assert.Same(t, errFirst, p.Value)
	assert.ErrorIs(t, p, errFirst)
	assert.Contains(t, p.Error(), "future_test.explode")
}

func panicOf(fn func()) (v any) {
	defer func() { v = recover() }()
	fn()
	return nil
}
