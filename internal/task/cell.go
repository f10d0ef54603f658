package task

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/await"
)

// ErrDiscarded is future.ErrDiscarded.
var ErrDiscarded = errors.New("future: result discarded")

// A Cell holds a result that may not be available yet. It is the underlying type
// of future.Future, which lets package pool settle a future.Task that it has
// created, without future exporting a way to do so:
//
//	cell := (*task.Cell[T])(&t.Future)
//	task.Attach(cell, ctx)
//
// A successful result is either received or discarded, never both. The discarded
// bit is set only if outcome is 0, and once it is set Poll does not read the
// value.
type Cell[T any] struct {
	done await.Latch // set while holding mu
	ctx  *Context    // the work's context, if any; set before the cell is shared

	mu       sync.Mutex
	outcome  atomic.Uint32
	unwanted bool     // guarded by mu
	hook     *hook[T] // guarded by mu
	value    T        // does not change once done is set, unless it is discarded
	err      error    // does not change once done is set
}

const (
	received = 1 << iota
	discarded
)

type hook[T any] struct {
	fn      func(T)
	started bool // guarded by the cell's mu
	done    await.Latch
}

// Attach records the context of the work that will settle c.
func Attach[T any](c *Cell[T], ctx *Context) { c.ctx = ctx }

// Context returns the context that was given to [Attach].
func (c *Cell[T]) Context() *Context { return c.ctx }

// Done returns a latch that is set once c is settled.
func (c *Cell[T]) Done() *await.Latch { return &c.done }

// Settle stores the result, unless c already has one, and reports whether it did.
// If [Cell.Discard] was called earlier, Settle runs the discard hook, so the
// caller must not hold a lock when err is nil.
func (c *Cell[T]) Settle(v T, err error) bool {
	stored, runHook := c.Store(v, err)
	if runHook != nil {
		runHook()
	}
	return stored
}

// Store is like Settle, but for a goroutine that must not run user code. If
// runHook is not nil, the caller must arrange for it to be called.
func (c *Cell[T]) Store(v T, err error) (stored bool, runHook func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done.IsSet() {
		return false, nil
	}
	c.value, c.err = v, err
	if c.unwanted {
		runHook = c.discardLocked() // before any waiter can see the result
	}
	c.done.Set()
	return true, runHook
}

// Poll receives the result, or returns a channel that is closed when there is one.
func (c *Cell[T]) Poll() (v T, wait <-chan struct{}, err error) {
	if !c.done.IsSet() {
		return v, c.done.Chan(), nil
	}
	if c.outcome.Or(received)&discarded != 0 {
		return v, nil, ErrDiscarded
	}
	return c.value, nil, c.err
}

// Received reports whether Poll has returned the result.
func (c *Cell[T]) Received() bool { return c.outcome.Load()&received != 0 }

// OnDiscard sets the discard hook, unless an earlier one has already been started.
func (c *Cell[T]) OnDiscard(fn func(T)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hook == nil || !c.hook.started {
		c.hook = &hook[T]{fn: fn}
	}
}

// Discard discards a successful result that has not been received, either now or
// when it is stored. If any goroutine has started the hook, Discard returns a
// latch that is set once the hook has returned. Otherwise it returns nil.
func (c *Cell[T]) Discard() *await.Latch {
	if c.outcome.Load() == received {
		return nil
	}
	var runHook func()
	c.mu.Lock()
	c.unwanted = true
	if c.done.IsSet() {
		runHook = c.discardLocked()
	}
	h := c.hook
	started := h != nil && h.started
	c.mu.Unlock()
	if runHook != nil {
		runHook()
	}
	if !started {
		return nil
	}
	return &h.done
}

// discardLocked discards the stored result, if it is a success that has been
// neither received nor discarded. c.mu must be held.
func (c *Cell[T]) discardLocked() (runHook func()) {
	if c.err != nil || !c.outcome.CompareAndSwap(0, discarded) {
		return nil
	}
	h, v := c.hook, c.value
	c.value = *new(T)
	if h == nil {
		return nil
	}
	h.started = true
	return func() {
		defer h.done.Set()
		h.fn(v)
	}
}
