package service

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/internal/why"
)

// A shutdown stops the components of a service, within its time limits.
type shutdown struct {
	stuckAfter time.Duration
	cause      error     // of the components' contexts
	note       *why.Note // what cancel.Why says of them
	finder     *stuckFinder

	graceEnd   time.Time       // when the grace period of the whole shutdown is over
	graceCause error           // of the Hard contexts
	endGrace   <-chan struct{} // moves graceEnd to the present; nil once it has
}

// stopAll stops runners in reverse order, and returns the tasks that are stuck.
func (s *shutdown) stopAll(runners []*runner) (stuck []inspect.Task) {
	var late []*runner // passed over, but not yet known to be stuck
	for _, r := range slices.Backward(runners) {
		if s.stopWithinGrace(r) {
			continue
		}
		// The components that remain need a part of the time after graceEnd.
		now := time.Now()
		stuckAt := now.Add(s.stuckAfter)
		turnEnd := func() time.Time {
			from := later(now, s.graceEnd)
			return earlier(stuckAt, from.Add(s.deadline().Sub(from)/2))
		}
		switch {
		case s.wait(r, turnEnd):
		case turnEnd().Equal(stuckAt):
			stuck = append(stuck, s.finder.abandon(r)...)
		default:
			late = append(late, r)
		}
	}
	for _, r := range late {
		s.wait(r, s.deadline)
	}
	return append(stuck, s.finder.abandon(late...)...)
}

// stopWithinGrace tells r to stop, and reports whether it has returned within its
// grace period. If not, it ends r's Hard context.
func (s *shutdown) stopWithinGrace(r *runner) bool {
	if r.done.IsSet() {
		return true
	}
	r.toldToStop = time.Now()
	end := func() time.Time {
		if r.Grace == 0 {
			return s.graceEnd
		}
		return earlier(r.toldToStop.Add(r.Grace), s.graceEnd)
	}
	grace := max(end().Sub(r.toldToStop), 0)
	r.log.Info("component stopping", "grace", grace.Round(time.Millisecond))
	r.stopping.Cancel(s.cause, s.note)
	if grace > 0 {
		if s.wait(r, end) {
			return true
		}
		r.log.Warn("component out of time", "reason", s.graceCause)
		r.overran.Store(true)
	}
	r.hard.Cancel(s.graceCause, &why.Note{What: "grace expired", After: new(why.Of(&r.stopping))})
	return false
}

// deadline returns the time by which the shutdown must be over.
func (s *shutdown) deadline() time.Time { return s.graceEnd.Add(s.stuckAfter) }

// wait waits for r until the time that limit returns, and reports whether r has
// returned. It calls limit again if graceEnd moves.
func (s *shutdown) wait(r *runner, limit func() time.Time) bool {
	timer := time.NewTimer(time.Until(limit()))
	defer timer.Stop()
	for {
		select {
		case <-r.done.Chan():
			return true
		case <-timer.C:
			return r.done.IsSet()
		case <-s.endGrace:
			s.endGrace = nil
			s.graceEnd = earlier(s.graceEnd, time.Now())
			s.graceCause = fmt.Errorf("%w: ended by a signal", cancel.ErrGraceExpired)
			timer.Reset(time.Until(limit()))
		}
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
