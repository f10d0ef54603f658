package task

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/await"
)

// ErrDiscarded is future.ErrDiscarded.
var ErrDiscarded = errors.New("future: result discarded")

// A Cell holds one result to come. It is the type under future.Future, so that
// pool can settle a future.Task of its own making with no exported way in:
//
//	cell := (*task.Cell[T])(&t.Future)
//	task.Attach(cell, ctx)
//
// A successful result is either received or discarded, never both: discarded is
// set only in a fate that is 0, and once it is, Poll does not touch the value.
type Cell[T any] struct {
	done await.Latch // set under mu
	ctx  *Context    // of the work, if any; fixed before the cell is shared

	mu       sync.Mutex
	outcome  atomic.Uint32
	unwanted bool     // guarded by mu
	hook     *hook[T] // guarded by mu
	value    T        // fixed once done is set, unless discarded
	err      error    // fixed once done is set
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

// Attach names the context of the work that will settle c.
func Attach[T any](c *Cell[T], ctx *Context) { c.ctx = ctx }

// Context returns what was given to [Attach].
func (c *Cell[T]) Context() *Context { return c.ctx }

// Done is set once c is settled.
func (c *Cell[T]) Done() *await.Latch { return &c.done }

// Settle stores the result, unless there is one. If [Cell.Discard] came first
// it runs the hook, so the caller must hold no lock when err is nil.
func (c *Cell[T]) Settle(v T, err error) bool {
	stored, runHook := c.Store(v, err)
	if runHook != nil {
		runHook()
	}
	return stored
}

// Store is Settle for a goroutine that must not run user code. The caller sees to
// it that runHook, if not nil, is called.
func (c *Cell[T]) Store(v T, err error) (stored bool, runHook func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done.IsSet() {
		return false, nil
	}
	c.value, c.err = v, err
	if c.unwanted {
		runHook = c.discardLocked() // before any awaiter can see the result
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

// Received tells whether Poll has returned the result.
func (c *Cell[T]) Received() bool { return c.outcome.Load()&received != 0 }

// OnDiscard sets the hook, unless one has already run.
func (c *Cell[T]) OnDiscard(fn func(T)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hook == nil || !c.hook.started {
		c.hook = &hook[T]{fn: fn}
	}
}

// Discard gives up a successful result that nobody has received, now or when it
// comes. It returns nil, or a latch that is set once the hook has returned, if
// some goroutine has started the hook.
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

// drop discards the stored result, if that is a success which is still to be had.
// It needs c.mu.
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
