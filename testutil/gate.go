package testutil

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
)

// A gate holds goroutines at their await points, and lets one through, chosen by
// a seed, each time that nothing else in the bubble can run.
//
// It learns that from a dump of the goroutines. synctest.Wait would be cheaper,
// but it would clash with the scenario's own, and it never returns if a held
// goroutine has a sync.Mutex that another wants. While any is held the keeper
// runs, so the clock stands still and the scenario's Wait does not return.
type gate struct {
	trial    *trial
	spinners map[int]bool // by goroutine ID; the keeper's

	mu      sync.Mutex
	random  *rand.Rand
	held    []heldGoroutine
	keeping bool // the keeper is running
}

type heldGoroutine struct {
	site string
	id   int
	open chan struct{}
}

func newGate(tr *trial, seed int) *gate {
	return &gate{trial: tr, spinners: map[int]bool{}, random: rand.New(rand.NewPCG(uint64(seed), 0x9e3779b97f4a7c15))}
}

func (g *gate) wait(site string) {
	h := heldGoroutine{site, self().id, make(chan struct{})}
	g.mu.Lock()
	g.held = append(g.held, h)
	if !g.keeping {
		g.keeping = true
		go g.keep()
	}
	g.mu.Unlock()
	<-h.open
}

const (
	// obstaclePolls is how long a wait that is not durable must last to count.
	// The lock that a goroutine wants may be held only for an instant.
	obstaclePolls = 20
	// spinnerPolls is how long a goroutine must run to count as one that spins
	// until a held one moves.
	spinnerPolls = 10_000
)

func (g *gate) keep() {
	for more := true; more; more = g.release() {
		g.settle()
	}
}

// settle returns when no other goroutine will get any further.
func (g *gate) settle() {
	for polls, quiet := 0, 0; quiet < obstaclePolls; polls++ {
		runtime.Gosched()
		durable := true
		quiet++
		for _, other := range g.trial.others() {
			switch {
			case other.durable():
			case other.obstacle() != "", g.spinners[other.id]:
				durable = false
			default:
				durable, quiet = false, 0
				g.spinners[other.id] = polls >= spinnerPolls
			}
		}
		if durable {
			return
		}
	}
}

// release lets one goroutine through, and tells whether any is left.
func (g *gate) release() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The order of arrival is the Go scheduler's, and must not count.
	slices.SortFunc(g.held, func(a, b heldGoroutine) int {
		return cmp.Or(cmp.Compare(a.site, b.site), cmp.Compare(a.id, b.id))
	})
	i := g.random.IntN(len(g.held))
	close(g.held[i].open)
	g.held = slices.Delete(g.held, i, i+1)
	g.keeping = len(g.held) > 0
	return g.keeping
}
