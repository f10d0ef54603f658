package future

import (
	"sync/atomic"

	"github.com/belay/belay/internal/await"
)

// A taskCounter counts a scope's running tasks. Unlike a sync.WaitGroup, it can
// refuse new tasks, and a wait for it can be canceled.
//
// A task that is refused is also counted for a moment, which can only delay the
// time when the count reaches 0. Once the count is 0 and new tasks are refused, no
// task will ever run again, so whichever goroutine sees that state sets empty.
type taskCounter struct {
	state atomic.Int64 // oneTask times the count, plus the bits draining and refusing
	empty await.Latch
}

const (
	draining = 1 << iota // start refusing when the count is 0
	refusing             // refuse new tasks
	oneTask
)

// tryAdd counts a new task unless it is refused, and reports whether it did.
func (c *taskCounter) tryAdd() bool {
	if c.state.Add(oneTask)&refusing != 0 {
		c.done()
		return false
	}
	return true
}

func (c *taskCounter) done() { c.changed(c.state.Add(-oneTask)) }

// close sets the bit how, which is draining or refusing.
func (c *taskCounter) close(how int64) { c.changed(c.state.Or(how) | how) }

func (c *taskCounter) changed(state int64) {
	if state == 0 || state >= oneTask {
		return
	}
	// If the swap fails, the goroutine that changed the state will call changed too.
	if state&refusing != 0 || c.state.CompareAndSwap(draining, refusing) {
		c.empty.Set()
	}
}

func (c *taskCounter) refuses() bool { return c.state.Load()&refusing != 0 }
