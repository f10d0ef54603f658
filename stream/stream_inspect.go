package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/registry"
)

// describeFunc is like [registry.Describe], but looks inside wrappers such as future.Retry.
func describeFunc[T any](fn func(context.Context) (T, error)) *registry.Origin {
	if !registry.On() {
		return nil
	}
	return registry.DescribeAs(registry.NameOf(fn).Func)
}

// runListed calls fn, which is the work of one of st's goroutines, as a task that package
// inspect can list. The task is overdue once st's lifetime is done. Its parent is the task
// of the context given to the constructor, or else that of caller, which may be nil. fn's
// error is only for observers.
func (st *stage) runListed(caller context.Context, fn func() error) {
	if st.origin == nil {
		_ = fn()
		return
	}
	var ctx context.Context = &st.lifetime
	if caller != nil {
		ctx = &withCallerValues{Context: ctx, caller: caller}
	}
	_ = st.origin.Run(ctx, func(context.Context) error { return fn() })
}

// pullListed sets *r to the result of pull, which pulls from s in the background. It does
// so before any observer runs, whose panic could otherwise lose the value.
func (s *Stream[T]) pullListed(r *result[T], ctx context.Context, pull func(context.Context) result[T]) {
	s.runListed(&s.lifetime, func() error {
		if *r = pull(ctx); r.ok() {
			return failureOf(r.err)
		}
		return ctx.Err()
	})
}

// failureOf returns err, or nil if err is the normal end of a stream.
func failureOf(err error) error {
	if err == io.EOF {
		return nil
	}
	return err
}

// withCallerValues is a stage's lifetime, with a caller's values for the keys that it lacks.
type withCallerValues struct {
	context.Context
	caller context.Context
}

func (c *withCallerValues) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.caller.Value(key)
}
