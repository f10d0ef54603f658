package inject

import (
	"slices"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
	"github.com/belay/belay/internal/stack"
)

// A state is the last snapshot of a process, and how long things have been that way.
type state struct {
	goroutines []*goroutine // in the order of the dump
	open       []*goroutine // the stack that opened each open file, and since when it was seen

	testFailed  bool
	testAborted bool // the test's goroutine is panicking

	first, last time.Time // the first snapshot since the test finished or was overdue, and the last
	lastWork    time.Time // when a goroutine was last seen working
}

func (s *state) restartClock()           { s.first = time.Time{} }
func (s *state) age() time.Duration      { return s.last.Sub(s.first) }
func (s *state) idleTime() time.Duration { return s.last.Sub(s.lastWork) }

// testIsDeadlocked reports whether every goroutine that runs a test is proven to
// be blocked for good.
func (s *state) testIsDeadlocked() bool {
	return slices.ContainsFunc(s.goroutines, func(g *goroutine) bool { return g.isTest }) &&
		!slices.ContainsFunc(s.goroutines, func(g *goroutine) bool { return g.isTest && !g.Leaked })
}

func (r *run) update(snapshot *protocol.Snapshot) {
	s, now := &r.state, time.Now()
	if s.last = now; s.first.IsZero() {
		s.first, s.lastWork = now, now
	}
	s.testFailed = snapshot.Failed

	earlier := map[int]*goroutine{}
	for _, g := range s.goroutines {
		earlier[g.ID] = g
	}
	s.goroutines = nil
	for _, entry := range stack.Parse(snapshot.Goroutines) {
		calls := entry.Calls()
		if slices.ContainsFunc(calls, isAgentsWait) {
			s.testAborted = s.testAborted || slices.ContainsFunc(calls, func(f stack.Frame) bool { return f.Function == "panic" })
			continue
		}
		g := r.newGoroutine(entry, calls)
		if g == nil {
			continue
		}
		g.since = now
		if old := earlier[g.ID]; old != nil {
			if g.loops = old.loops; old.at == g.at && old.wait == g.wait {
				g.since = old.since
			}
		}
		g.loops.add(r.source, g, now)
		if g.wait == working {
			s.lastWork = now
		}
		s.goroutines = append(s.goroutines, g)
	}

	wasOpen := s.open
	s.open = nil
	for _, text := range snapshot.Open {
		if g := r.parseStack(text); g != nil {
			g.since = now
			if i := slices.IndexFunc(wasOpen, func(old *goroutine) bool { return old.Trace == g.Trace }); i >= 0 {
				g.since = wasOpen[i].since
			}
			s.open = append(s.open, g)
		}
	}
	slices.SortFunc(s.open, func(a, b *goroutine) int { return comparePositions(a.at, b.at) })
}

// isAgentsWait reports whether f is the call in which the agent answers requests.
func isAgentsWait(f stack.Frame) bool { return functionName(f) == "agent.answerRequests" }

// parseStack returns the first goroutine in text, or nil if that has none of the
// user's code.
func (r *run) parseStack(text string) *goroutine {
	entries := stack.Parse(text)
	if len(entries) == 0 {
		return nil
	}
	return r.newGoroutine(entries[0], entries[0].Calls())
}

// isNew reports whether g, which has the module's code on its stack, is unlike
// every goroutine that the test leaves behind when there is no cancel.
func (r *run) isNew(g *goroutine) bool {
	return g.inModule() && !slices.ContainsFunc(r.test.baseline.state.goroutines, func(old *goroutine) bool {
		// A healthy loop can be seen anywhere in its round.
		return old.at == g.at || old.root == g.root && !g.isStuck()
	})
}

// isDoubtfulRetry reports whether g was started by the retry of a call that the
// test does not show to be repeatable. A control cannot always tell: a second
// call that follows a complete one may have nothing left to do.
func (r *run) isDoubtfulRetry(g *goroutine) bool {
	return g.ofRetry && !r.entries[r.plan.Call].isRepeated
}

// any reports whether there is a new goroutine for which f is true.
func (r *run) any(f func(*goroutine) bool) bool {
	return slices.ContainsFunc(r.state.goroutines, func(g *goroutine) bool { return r.isNew(g) && f(g) })
}

// mayChange reports whether a new goroutine may still do harm.
func (r *run) mayChange() bool {
	return r.any(func(g *goroutine) bool {
		return !g.Leaked && (!g.isBlocked() && (g.ofCall || r.state.age() < settleTime || g.wait == working) || r.state.age() < settleTime/2)
	})
}

// isFinal reports whether g, which is blocked, will stay so. Either the runtime
// has proven that, or g has not moved for as long as the run's patience lasts and
// nothing that the canceled call started is still busy.
func (r *run) isFinal(g *goroutine) bool {
	return g.Leaked || r.state.last.Sub(g.since) >= r.patience && !r.isCleaningUp()
}

// isCleaningUp reports whether the canceled call left a goroutine that is not blocked.
func (r *run) isCleaningUp() bool {
	return slices.ContainsFunc(r.state.goroutines, func(g *goroutine) bool { return g.ofCall && !g.isBlocked() })
}
