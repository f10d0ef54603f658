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

	// Parking runs later on the same goroutine, if the wait is about to block.
	// It may cancel the context.
	Parking()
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
		notify(ctx, Observer.Reached)
	}
}

// Parking tells the observer that a wait which has passed its [Point] has taken
// its place in line, and will now block. It costs what Point does, and the caller
// must hold no lock.
func Parking(ctx context.Context) {
	if observers.Load() != 0 {
		notify(ctx, Observer.Parking)
	}
}

func notify(ctx context.Context, event func(Observer)) {
	if o, ok := ctx.Value(ObserverKey{}).(Observer); ok {
		event(o)
	}
}
