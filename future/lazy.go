package future

import (
	"context"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Lazy is a value that is computed when it is first needed. It keeps a
// successful result permanently. After a failure, a cancellation or a panic, the
// next Await runs the function again.
//
// Create one with [NewLazy]; the zero value is not usable. It is safe for
// concurrent use. It may be a package-level variable, but two synctest bubbles
// must not wait for the same run.
type Lazy[T any] struct {
	fn     Func[T]
	value  atomic.Pointer[T]
	flight Flight[struct{}, T]
}

// NewLazy returns a Lazy for fn, without starting it.
func NewLazy[T any](fn Func[T]) *Lazy[T] {
	arg.NotNil("future.NewLazy", "fn", fn == nil)
	return &Lazy[T]{fn: fn}
}

// Await returns the value. If there is none yet, it runs the function or joins a
// run that is in progress, as [Flight.Do] does.
//
// # Cancel safety
//
// A cancellation has the same effect as in [Flight.Do]. If a canceled run succeeds
// anyway, its value is kept.
func (l *Lazy[T]) Await(ctx context.Context) (T, error) {
	v := l.value.Load()
	if v == nil {
		return l.flight.do(ctx, struct{}{}, l.fill, l.fn)
	}
	if err := await.Check(ctx); err != nil {
		var zero T
		return zero, err
	}
	return *v, nil
}

func (l *Lazy[T]) fill(ctx context.Context) (T, error) {
	if v := l.value.Load(); v != nil { // a run has succeeded since Await checked
		return *v, nil
	}
	v, err := l.fn(ctx)
	if err == nil {
		l.value.Store(&v)
	}
	return v, err
}
