package cancel

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/await"
)

// A Mutex is a lock whose wait can be canceled. Waiters acquire it in the order in
// which they arrived. Unlike a [sync.Mutex], it can be held across a wait in a
// synctest bubble without stopping the bubble's clock.
//
// The zero value is unlocked. A Mutex must not be copied after first use.
type Mutex struct {
	sem  atomic.Pointer[semaphore.Weighted] // created on first use
	held atomic.Bool                        // detects an extra Unlock before it corrupts sem
}

// Lock waits until m is available, and locks it.
//
// # Cancel safety
//
// If Lock returns an error, the caller does not hold m and has lost its place
// among the waiters. If it calls Lock again, it waits behind all of them.
func (m *Mutex) Lock(ctx context.Context) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	if m.TryLock() {
		return nil
	}
	await.Parking(ctx)
	if err := m.semaphore().Acquire(ctx, 1); err != nil {
		return await.Err(ctx)
	}
	m.held.Store(true)
	return nil
}

// TryLock locks m if it is unlocked and has no waiters, and reports whether it
// did.
func (m *Mutex) TryLock() bool {
	if !m.semaphore().TryAcquire(1) {
		return false
	}
	m.held.Store(true)
	return true
}

// Unlock unlocks m. Any goroutine may call it. It panics if m is not locked.
func (m *Mutex) Unlock() {
	if !m.held.Swap(false) {
		panic("cancel.Mutex.Unlock: the mutex is not locked")
	}
	m.semaphore().Release(1)
}

func (m *Mutex) semaphore() *semaphore.Weighted {
	if m.sem.Load() == nil {
		m.sem.CompareAndSwap(nil, semaphore.NewWeighted(1))
	}
	return m.sem.Load()
}
