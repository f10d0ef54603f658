package middleware

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/belay/belay/internal/arg"
)

var (
	// ErrNextTwice is returned by a [Next] that has already been called.
	ErrNextTwice = errors.New("middleware: next called twice")

	// ErrNextLate is returned by a [Next] that is called after its layer has
	// returned. It is also the cause with which a Next that is still running at
	// that time is canceled.
	ErrNextLate = errors.New("middleware: next outlived its middleware")
)

// Next runs the remaining layers on the calling goroutine, under the given context,
// and returns their error. A second call returns [ErrNextTwice]. A call made after
// the layer that received it has returned gives [ErrNextLate]. Neither of those
// runs anything.
//
// Next may be called from any goroutine. If the layer returns or panics while next
// is still running on another goroutine, the remaining layers are canceled, and the
// enclosing layer continues only after they have returned. Their error goes only to
// the caller of next.
//
// # Cancel safety
//
// If the context is already done, next runs nothing and returns the context's
// error. Such a call does not count, so next may be called again with a live
// context. If the context ends later, next waits for the layers and returns their
// result. If that result is ctx.Err(), the context's cause is added to it.
type Next = func(context.Context) error

// A Func is one layer of a chain. It may call next once to run the layers inside
// it, or return without calling next to end the chain.
type Func[C any] func(ctx context.Context, c C, next Next) error

// Compose returns a Func that runs the layers fs in order, each inside the one
// before it. The next of the last layer calls the Func's own next, which may be nil
// to end the chain. The result is itself a layer, so it can be composed again. It
// is safe for concurrent use.
//
// # Cancel safety
//
// The returned Func behaves like [Next]. If its context is already done, it runs
// no layer.
func Compose[C any](fs ...Func[C]) Func[C] {
	checkLayers("middleware.Compose", fs)
	fs = slices.Clone(fs)
	return func(ctx context.Context, c C, next Next) error { return runChain(ctx, c, fs, next) }
}

// A Stack is a chain to which layers can be added while it is in use. It is safe
// for concurrent use. The zero value is an empty Stack. A Stack must not be copied
// after first use.
type Stack[C any] struct {
	mu sync.RWMutex
	fs []Func[C] // guarded by mu; only appended to, so a run can keep a prefix
}

// Use adds the layers fs inside the existing ones. A call of Run that is in
// progress keeps the layers that it started with, and a later one sees all of fs.
// Use may be called from a layer.
func (s *Stack[C]) Use(fs ...Func[C]) {
	checkLayers("middleware.Stack.Use", fs)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fs = append(s.fs, fs...)
}

// Run passes c through the layers and returns the error of the outermost one.
//
// # Cancel safety
//
// If ctx is already done, Run runs no layer and returns ctx's error. If ctx ends
// later, Run waits for the layers and returns their result. If that result is
// ctx.Err(), the context's cause is added to it.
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
