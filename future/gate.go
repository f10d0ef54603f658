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
type gate struct {
	state atomic.Int64 // oneTask times the count, plus how the gate is shut
	empty await.Latch
}

const (
	draining = 1 << iota // start refusing when the count is 0
	refusing
	oneTask
)

func (g *gate) enter() bool {
	if g.state.Add(oneTask)&refusing != 0 {
		g.leave()
		return false
	}
	return true
}

func (g *gate) leave() { g.changed(g.state.Add(-oneTask)) }

func (g *gate) shut(how int64) { g.changed(g.state.Or(how) | how) }

func (g *gate) changed(state int64) {
	if state == 0 || state >= oneTask {
		return
	}
	// If the swap fails, whoever changed the state comes here in turn.
	if state&refusing != 0 || g.state.CompareAndSwap(draining, refusing) {
		g.empty.Set()
	}
}

func (g *gate) refuses() bool { return g.state.Load()&refusing != 0 }
