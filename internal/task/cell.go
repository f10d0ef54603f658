package task

import (
	"errors"
	"sync"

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
// A successful result is either received or discarded, never both: each of the
// two happens under mu, and only if the other has not.
type Cell[T any] struct {
	done await.Latch // set under mu
	ctx  *Context    // of the work, if any; fixed before the cell is shared

	mu       sync.Mutex
	received bool
	unwanted bool
	value    T
	err      error
	hook     *hook[T]
}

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
	c.mu.Lock()
	if c.done.IsSet() {
		c.mu.Unlock()
		return false
	}
	c.value, c.err = v, err
	c.done.Set()
	c.dropAndUnlock()
	return true
}

// Poll receives the result, or returns a channel that is closed when there is one.
func (c *Cell[T]) Poll() (v T, wait <-chan struct{}, err error) {
	if !c.done.IsSet() {
		return v, c.done.Chan(), nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = true
	return c.value, nil, c.err
}

// Received tells whether Poll has returned the result.
func (c *Cell[T]) Received() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.received
}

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
	c.mu.Lock()
	c.unwanted = true
	return c.dropAndUnlock()
}

func (c *Cell[T]) dropAndUnlock() *await.Latch {
	h, v := c.hook, c.value
	drop := c.unwanted && !c.received && c.err == nil && c.done.IsSet()
	if drop {
		var zero T
		c.value, c.err = zero, ErrDiscarded
	}
	if h == nil || !drop && !h.started {
		c.mu.Unlock()
		return nil
	}
	h.started = true
	c.mu.Unlock()
	if drop {
		defer h.done.Set()
		h.fn(v)
	}
	return &h.done
}
