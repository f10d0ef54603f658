package future

import (
	"context"
	"sync/atomic"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Lazy is a value that is made when it is first needed. It keeps a success for
// good. After a failure, a cancel or a panic, the next Await runs the function
// again.
//
// A Lazy comes from [NewLazy]; the zero value is not usable. Goroutines may
// share it, and it may be a package-level variable, though two synctest bubbles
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

// Await returns the value, first running the function or joining a run that is
// under way, as [Flight.Do] does.
//
// # Cancel safety
//
// As for [Flight.Do]. A run that succeeds though canceled is kept too.
func (l *Lazy[T]) Await(ctx context.Context) (T, error) {
	v := l.value.Load()
	if v == nil {
		return l.flight.Do(ctx, struct{}{}, l.fill)
	}
	if err := await.Check(ctx); err != nil {
		var zero T
		return zero, err
	}
	return *v, nil
}

func (l *Lazy[T]) fill(ctx context.Context) (T, error) {
	if v := l.value.Load(); v != nil { // a run ended since Await looked
		return *v, nil
	}
	v, err := l.fn(ctx)
	if err == nil {
		l.value.Store(&v)
	}
	return v, err
}
