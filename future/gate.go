package future

import (
	"sync/atomic"

	"github.com/belay/belay/internal/await"
)

// A gate counts running tasks. Unlike a sync.WaitGroup, it can turn new ones
// away, and it can be waited for under a context.
//
// Once the gate is shut and the count is 0, nothing enters again. So whoever
// brings about that state, shut or leave, may set empty for good.
type gate struct {
	state atomic.Int64 // oneTask times the count, plus how the gate is shut
	empty await.Latch
}

const (
	draining = 1 << iota // running tasks may still start more
	refusing             // nobody may
	oneTask
)

func barred(state int64) bool { return state&refusing != 0 || state == draining }

func (g *gate) enter() bool {
	for { // a retry means that another task came or went
		state := g.state.Load()
		if barred(state) {
			return false
		}
		if g.state.CompareAndSwap(state, state+oneTask) {
			return true
		}
	}
}

func (g *gate) leave() {
	if state := g.state.Add(-oneTask); 0 < state && state < oneTask {
		g.empty.Set()
	}
}

func (g *gate) shut(how int64) {
	if g.state.Or(how) < oneTask {
		g.empty.Set()
	}
}

func (g *gate) refuses() bool { return barred(g.state.Load()) }
