package future

import (
	"sync/atomic"

	"github.com/belay/belay/internal/await"
)

// A gate counts running tasks. Unlike a sync.WaitGroup, it can turn new ones
// away, and it can be waited for under a context.
//
// A task that is refused is counted for a moment too, which can only put off the
// time when the count is 0. Once it is 0 and the gate refuses, no task will run
// again, so whoever sees that state sets empty for good.
type taskCounter struct {
	state atomic.Int64 // oneTask times the count, plus how the gate is shut
	empty await.Latch
}

const (
	draining = 1 << iota // start refusing when the count is 0
	refusing
	oneTask
)

func (c *taskCounter) tryAdd() bool {
	if c.state.Add(oneTask)&refusing != 0 {
		c.done()
		return false
	}
	return true
}

func (c *taskCounter) done() { c.changed(c.state.Add(-oneTask)) }

func (c *taskCounter) close(how int64) { c.changed(c.state.Or(how) | how) }

func (c *taskCounter) changed(state int64) {
	if state == 0 || state >= oneTask {
		return
	}
	// If the swap fails, whoever changed the state comes here in turn.
	if state&refusing != 0 || c.state.CompareAndSwap(draining, refusing) {
		c.empty.Set()
	}
}

func (c *taskCounter) refuses() bool { return c.state.Load()&refusing != 0 }
