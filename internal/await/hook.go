package await

import (
	"context"
	"sync/atomic"
)

// An Observer is told about the await points under a context that holds it at
// [ObserverKey]. Its type must be comparable.
type Observer interface {
	// Reached runs on the waiting goroutine, before the wait checks its context.
	// It may cancel that context, and it may block.
	Reached()

	// Parking runs later on the same goroutine, if the wait is about to block.
	// It may cancel the context.
	Parking()
}

// ObserverKey is the context key of an [Observer].
type ObserverKey struct{}

// NotifiedKey is the context key that is looked up after an [Observer] has been told of
// an await point. It has no value. A context that hears of a cancel on another goroutine
// takes the lookup as its cue to check now, so that the wait sees the observer's cancel.
type NotifiedKey struct{}

// SiteKey is the context key that code rewritten by the belay command looks up at
// each await point. The lookup itself tells the explorer of that point. The type
// is unnamed so that the rewritten code can use it without an import.
type SiteKey = struct{ BelaySite string }

// observers counts the explorations in progress in this process.
var observers atomic.Int32

// Observe makes [Point] and [Parking] look for observers, until stop is called.
func Observe() (stop func()) {
	observers.Add(1)
	return func() { observers.Add(-1) }
}

// Observing reports whether a call to [Observe] is in effect.
func Observing() bool { return observers.Load() != 0 }

// Point tells ctx's observer, if it has one, that an await point has been reached.
// Unless [Observe] is in effect it costs one atomic load. The caller must not hold
// a lock.
func Point(ctx context.Context) {
	if Observing() {
		notify(ctx, Observer.Reached)
	}
}

// Parking tells ctx's observer, if it has one, that a wait which has passed its
// [Point] is about to block. It costs as much as Point, and the caller must not
// hold a lock.
func Parking(ctx context.Context) {
	if Observing() {
		notify(ctx, Observer.Parking)
	}
}

func notify(ctx context.Context, event func(Observer)) {
	if o, ok := ctx.Value(ObserverKey{}).(Observer); ok {
		event(o)
		ctx.Value(NotifiedKey{})
	}
}
