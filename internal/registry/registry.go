package registry

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/list"
	"github.com/belay/belay/internal/why"
)

// A table holds the entries that were added since inspect was last turned on. It is
// split into shards so that tasks seldom wait for each other's lock.
type table struct {
	shards [16]shard
}

type shard struct {
	mu      sync.Mutex
	entries list.List[Entry] // guarded by mu
	_       [32]byte         // gives each shard its own cache line
}

var (
	current   atomic.Pointer[table] // nil while inspect is off
	observers atomic.Pointer[[]*Observer]

	mu    sync.Mutex // held to change current and observers
	users int        // the calls of Start that are in effect; guarded by mu
)

// On reports whether tasks are being listed.
func On() bool { return current.Load() != nil }

// Start implements inspect.Start.
func Start() (stop func()) {
	mu.Lock()
	defer mu.Unlock()
	if users++; users == 1 {
		current.Store(new(table))
	}
	return sync.OnceFunc(func() {
		mu.Lock()
		defer mu.Unlock()
		if users--; users == 0 {
			current.Store(nil)
		}
	})
}

// Observe implements inspect.Observe.
func Observe(o Observer) (stop func()) {
	changeObservers(func(all []*Observer) []*Observer { return append(all, &o) })
	stopListing := Start()
	return func() {
		stopListing()
		changeObservers(func(all []*Observer) []*Observer {
			return slices.DeleteFunc(all, func(other *Observer) bool { return other == &o })
		})
	}
}

// changeObservers replaces the observers with the result of change, which gets a copy.
func changeObservers(change func([]*Observer) []*Observer) {
	mu.Lock()
	defer mu.Unlock()
	observers.Store(new(change(slices.Clone(loadObservers()))))
}

func loadObservers() []*Observer {
	if all := observers.Load(); all != nil {
		return *all
	}
	return nil
}

// Located returns note.Here() while inspect is on, and otherwise note itself.
func Located(note *why.Note) *why.Note {
	if On() {
		return note.Here()
	}
	return note
}
