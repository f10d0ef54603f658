package explorer

import (
	"cmp"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"github.com/belay/belay/internal/explorer/trial"
	"github.com/belay/belay/internal/stack"
)

// A scheduler pauses goroutines at their await points. Whenever nothing else in
// the bubble can run, it resumes one of them, which it chooses by a seed.
//
// It learns that nothing can run from a goroutine dump. synctest.Wait would be
// cheaper, but it would panic if the scenario called Wait too, and it would never
// return if a paused goroutine held a sync.Mutex that another one wants.
//
// While any goroutine is paused, the scheduler's own goroutine is running. So
// virtual time does not advance, and the scenario's Wait does not return.
type scheduler struct {
	trial    *trial.Trial
	spinning map[int]bool // by goroutine ID; only dispatch uses it

	mu          sync.Mutex // guards the fields below
	random      *rand.Rand
	paused      []pausedGoroutine
	dispatching bool // dispatch is running
}

type pausedGoroutine struct {
	site   string
	id     int
	resume chan struct{}
}

func newScheduler(tr *trial.Trial, seed int) *scheduler {
	return &scheduler{trial: tr, spinning: map[int]bool{}, random: rand.New(rand.NewPCG(uint64(seed), 0x9e3779b97f4a7c15))}
}

// waitForTurn pauses the calling goroutine until the scheduler chooses it.
func (s *scheduler) waitForTurn(site string) {
	g := pausedGoroutine{site, stack.Current().ID, make(chan struct{})}
	s.mu.Lock()
	s.paused = append(s.paused, g)
	if !s.dispatching {
		s.dispatching = true
		go s.dispatch()
	}
	s.mu.Unlock()
	<-g.resume
}

// dispatch resumes the paused goroutines one at a time, until none is left.
func (s *scheduler) dispatch() {
	for more := true; more; more = s.resumeOne() {
		s.waitUntilIdle()
	}
}

const (
	// externalWaitPolls is for how many polls goroutines must stay externally
	// blocked before that counts. A mutex may be held for only an instant.
	externalWaitPolls = 20

	// spinPolls is after how many polls a goroutine that is still running is
	// assumed to be spinning until a paused one makes progress.
	spinPolls = 10_000
)

// waitUntilIdle returns when no other goroutine can make progress.
func (s *scheduler) waitUntilIdle() {
	for polls, idlePolls := 0, 0; idlePolls < externalWaitPolls; polls++ {
		runtime.Gosched()
		allDurable := true
		idlePolls++
		for _, g := range s.trial.OtherGoroutines() {
			switch {
			case trial.DurablyBlocked(g):
			case trial.ExternallyBlocked(g), s.spinning[g.ID]:
				allDurable = false
			default:
				allDurable, idlePolls = false, 0
				s.spinning[g.ID] = polls >= spinPolls
			}
		}
		if allDurable {
			return
		}
	}
}

// resumeOne resumes one goroutine, and reports whether any is still paused.
func (s *scheduler) resumeOne() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The order of arrival depends on the Go scheduler, so it must not affect
	// the choice.
	slices.SortFunc(s.paused, func(a, b pausedGoroutine) int {
		return cmp.Or(cmp.Compare(a.site, b.site), cmp.Compare(a.id, b.id))
	})
	i := s.random.IntN(len(s.paused))
	close(s.paused[i].resume)
	s.paused = slices.Delete(s.paused, i, i+1)
	s.dispatching = len(s.paused) > 0
	return s.dispatching
}
