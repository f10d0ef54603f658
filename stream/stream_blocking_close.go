package stream

import (
	"context"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/stream/internal/iocall"
)

// blockingCalls tracks the calls of the two functions given to [FromBlocking]. They are the
// only calls in a chain that may outlast Close.
//
// Invariants:
//
//  1. No recv begins after the stage has been joined, since only a pull begins one.
//  2. The first Close sets closedBy when it stops waiting, and before it drains. So a value
//     that is stored earlier is found by that Close, and one that is stored later sees
//     closedBy. In the same way, a panic is either passed on or crashes.
//  3. mu is never held during a call or a wait. It may be acquired while closeLock is held.
type blockingCalls struct {
	stage     *stage
	interrupt func() // may be nil

	mu                      sync.Mutex // guards the fields below
	receiving, interrupting bool
	abandoned               bool
	panicked                *future.PanicError
	closedBy                closedStream
	changed                 await.Signal
}

// A closedStream is the Stream, of any type, on which Close was called.
type closedStream interface{ discardLate() }

// endBlockingCalls interrupts every FromBlocking in the chain of s, waits for their calls,
// and reports whether it gave up on any. They share one time limit. The caller must have
// joined and locked the chain.
func endBlockingCalls(chain []*stage, s closedStream) (stuck bool) {
	var open []*blockingCalls
	for _, st := range chain {
		if st.blocking != nil && st.blocking.beginClose() {
			open = append(open, st.blocking)
		}
	}
	if len(open) == 0 {
		return false
	}
	limit, stop := context.WithTimeout(context.Background(), iocall.StuckAfter)
	defer stop()
	for _, c := range open {
		stuck = c.finishClose(limit, s) || stuck
	}
	return stuck
}

// beginClose starts the call of interrupt, which may block. It reports false, and does
// nothing, if c is already closed.
func (c *blockingCalls) beginClose() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closedBy != nil {
		return false
	}
	if c.interrupt != nil {
		c.interrupting = true
		go func() {
			defer c.update(func() { c.interrupting = false })
			task.Guard(c.interrupt, c.passOnPanic)
		}()
	}
	return true
}

// finishClose waits for the calls until limit is done, and reports whether it gave up.
func (c *blockingCalls) finishClose(limit context.Context, s closedStream) (stuck bool) {
	c.mu.Lock()
	for c.mustWait() && limit.Err() == nil {
		changed := c.changed.Chan()
		c.mu.Unlock()
		_ = await.Wait(limit, changed) // the loop's condition sees either outcome
		c.mu.Lock()
	}
	stuck, panicked := c.mustWait(), c.panicked
	c.closedBy = s
	c.mu.Unlock()
	if panicked != nil {
		c.stage.stopOnPanic(panicked) // passOnPanic may not have got that far
	}
	return stuck
}

// mustWait reports whether Close has a call to wait for. c.mu must be held.
func (c *blockingCalls) mustWait() bool { return c.interrupting || c.receiving && !c.abandoned }

// passOnPanic is the handler for [task.Guard]. It gives a panic to the consumer, or resumes
// it if Close has stopped waiting.
func (c *blockingCalls) passOnPanic(recovered any) {
	if recovered == nil {
		return
	}
	panicked := task.AsPanicError[future.PanicError](recovered)
	c.mu.Lock()
	tooLate := c.closedBy != nil
	if c.panicked == nil {
		c.panicked = panicked
	}
	c.mu.Unlock()
	if tooLate {
		task.Repanic(recovered)
	}
	c.stage.stopOnPanic(panicked)
}

func (c *blockingCalls) abandon() { c.update(func() { c.abandoned = true }) }

func (c *blockingCalls) wake() { c.update(func() {}) }

// update calls change with c.mu held, and wakes whoever waits for c.
func (c *blockingCalls) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	c.changed.Notify()
}
