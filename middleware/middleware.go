package middleware

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/arg"
)

var (
	// ErrNextTwice is the error of a second call of a [Next].
	ErrNextTwice = errors.New("middleware: next called twice")

	// ErrNextLate is the error of a [Next] that is called after its middleware
	// has returned, and the cause that cancels one still running at that time.
	ErrNextLate = errors.New("middleware: next outlived its middleware")
)

// Next runs the remaining layers, on the calling goroutine and under the given
// context, and returns their error. A second call gives [ErrNextTwice], and one
// after its middleware has returned gives [ErrNextLate]; neither runs anything.
//
// Any goroutine may call it. If the middleware returns or panics while next
// still runs elsewhere, that run is canceled and waited for before the layer
// further out goes on. The run's error goes only to whoever called next.
//
// # Cancel safety
//
// Under a done context next runs nothing and returns the context's error. That
// call does not count, so next may be called again with a live context. If the
// context ends later, next waits for the layers and returns what they do, adding
// the cause to a bare ctx.Err().
type Next = func(context.Context) error

// A Func is one layer. It may call next once, or return without calling it to
// end the chain there.
type Func[C any] func(ctx context.Context, c C, next Next) error

// Compose returns a Func that runs fs in order, each inside the one before, and
// its own next inside the last. A nil next ends the chain. The result is a layer
// like any other, so it nests, and goroutines may share it.
//
// # Cancel safety
//
// The result behaves as [Next] does: under a done context it runs no layer.
func Compose[C any](fs ...Func[C]) Func[C] {
	checkLayers("middleware.Compose", fs)
	fs = slices.Clone(fs)
	return func(ctx context.Context, c C, next Next) error { return runChain(ctx, c, fs, next) }
}

// A Stack is a chain that can grow while it serves. Goroutines may share it. The
// zero value is empty. A Stack must not be copied after first use.
type Stack[C any] struct {
	mu sync.RWMutex
	fs []Func[C] // guarded by mu; only appended to, so a run can keep a prefix
}

// Use adds fs inside the layers that are there. A run under way keeps the chain
// that it started with, and a later run sees all of fs. A layer may call Use.
func (s *Stack[C]) Use(fs ...Func[C]) {
	checkLayers("middleware.Stack.Use", fs)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fs = append(s.fs, fs...)
}

// Run passes c through the layers and returns the outermost one's error.
//
// # Cancel safety
//
// Under a done context Run runs no layer. If ctx ends later, Run waits for the
// layers and returns what they do, adding the cause to a bare ctx.Err().
func (s *Stack[C]) Run(ctx context.Context, c C) error {
	s.mu.RLock()
	fs := s.fs
	s.mu.RUnlock()
	return runChain(ctx, c, fs, nil)
}

func checkLayers[C any](call string, fs []Func[C]) {
	for _, f := range fs {
		arg.NotNil(call, "a middleware", f == nil)
	}
}
