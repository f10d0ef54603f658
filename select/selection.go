package sel

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A selection is the state of one Select or Loop.
//
// A round polls the cases, and parks only if none is ready. A poll that fails
// takes nothing and registers nothing, so a case that succeeds can run its
// handler on the spot: there is no other wait to withdraw.
type selection struct {
	cases []Case
	arms  []arm // of the cases not retired, sorted by rank
	start time.Time
	timer *time.Timer // made by the first park that needs it
}

// An arm is what a selection knows about one case.
type arm struct {
	wait  <-chan struct{} // from the last poll
	due   time.Duration   // of a timer, since start
	index int32           // in cases
	off   bool            // for this round
	timer bool
	last  bool // a Default
}

func newSelection(call string, cases []Case, arms []arm) (selection, error) {
	if len(cases) > maxCases {
		return selection{}, tooMany(call, len(cases))
	}
	s := selection{cases: cases}
	if len(cases) > cap(arms) {
		arms = make([]arm, len(cases))
	}
	arms = arms[:len(cases)]
	ranked := false
	for i := range cases {
		a := &arms[i]
		a.index = int32(i)
		switch op := cases[i].op.(type) {
		case nil:
			arg.NotNil(call, "the operation of a zero Case", true)
		case *timerOp:
			a.timer, a.due = true, op.d
			if s.start.IsZero() {
				s.start = time.Now()
			}
		case *defaultOp:
			a.last = true
		}
		ranked = ranked || a.last || cases[i].priority != 0
	}
	if ranked {
		slices.SortFunc(arms, func(a, b arm) int { return compareRank(cases, &a, &b) })
	}
	s.arms = arms
	return s, nil
}

// compareRank puts higher priorities first, and every Default behind the rest.
func compareRank(cases []Case, a, b *arm) int {
	switch {
	case a.last == b.last:
		return cmp.Compare(cases[b.index].priority, cases[a.index].priority)
	case a.last:
		return 1
	}
	return -1
}

// round lets one case take effect, and returns its place in s.arms. If none did,
// the outcome holds only the reason.
func (s *selection) round(ctx context.Context) (int, outcome) {
	anyOn := false
	for i := range s.arms {
		a := &s.arms[i]
		cond := s.cases[a.index].cond
		a.off = cond != nil && !cond()
		anyOn = anyOn || !a.off
	}
	if !anyOn {
		return 0, outcome{err: ErrNoCases}
	}
	for { // again whenever a source or a timer woke the park
		if i, o := s.poll(ctx); o.won {
			return i, o
		}
		if i, o := s.park(ctx); o.won {
			return i, o
		}
		if err := await.Err(ctx); err != nil {
			return 0, outcome{err: err}
		}
	}
}

// poll tries the cases by rank, and equals in a random order, drawn one at a
// time. Starting at a random place would be cheaper, but would favor a ready
// case that follows many idle ones.
func (s *selection) poll(ctx context.Context) (int, outcome) {
	arms := s.arms
	now := s.elapsed()
	end := 0 // of the arms that rank as arms[i] does
	for i := range arms {
		if i == end {
			for end++; end < len(arms) && compareRank(s.cases, &arms[i], &arms[end]) == 0; {
				end++
			}
		}
		if left := end - i; left > 1 {
			j := i + rand.IntN(left)
			arms[i], arms[j] = arms[j], arms[i]
		}
		a := &arms[i]
		if a.off || a.timer && a.due > now {
			continue
		}
		op := s.cases[a.index].op
		var o outcome
		if o, a.wait = op.try(ctx); o.won {
			if a.timer && !o.retires {
				a.due = nextBeat(now, op.(*timerOp).d)
			}
			return i, o
		}
	}
	return 0, outcome{}
}

// elapsed reads the clock only for a selection that has a timer.
func (s *selection) elapsed() time.Duration {
	if s.start.IsZero() {
		return 0
	}
	return time.Since(s.start)
}

func nextBeat(now, period time.Duration) time.Duration {
	last := now - now%period
	return last + min(period, math.MaxInt64-last)
}
