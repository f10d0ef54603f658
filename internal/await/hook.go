package await

import (
	"context"
	"sync/atomic"
)

// An Observer hears of the await points under a context that holds it at
// [ObserverKey].
type Observer interface {
	// Reached runs on the waiting goroutine, before the wait looks at its
	// context. It may cancel that context, and it may block.
	Reached()
}

// ObserverKey is the context key of an [Observer].
type ObserverKey struct{}

// observers counts the explorations in progress in this process.
var observers atomic.Int32

// Observe switches the hook on until stop is called.
func Observe() (stop func()) {
	observers.Add(1)
	return func() { observers.Add(-1) }
}

// Point is the hook. While nobody observes, it costs one atomic load. The
// caller must hold no lock.
func Point(ctx context.Context) {
	if observers.Load() != 0 {
		notify(ctx)
	}
}

func notify(ctx context.Context) {
	if o, ok := ctx.Value(ObserverKey{}).(Observer); ok {
		o.Reached()
	}
}
