package sel

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/belay/belay/internal/await"
)

// A selection is the state of one Select or Loop.
//
// A round polls the cases, and parks only if none is ready. A poll that fails
// takes nothing and registers nothing, so a case that succeeds can run its
// handler on the spot: there is no other wait to withdraw.
//
// The clock is kept apart because its pointers escape, and would take the arms
// to the heap with them.
type selection struct {
	cases   []Case
	arms    []arm // of the cases not retired, sorted by rank
	ranked  bool  // not all rank alike
	guarded bool  // some case has a condition
}

// An arm is what a selection knows about one case.
type arm struct {
	wait  <-chan struct{} // from the last poll
	due   time.Duration   // of a timer, on the clock
	index int32           // in cases
	kind  kind
	off   bool // for this round
}

// prepare fills in the arms, which must be zero, and starts clk if there is a timer.
func (s *selection) prepare(call string, clk *clock) {
	for i := range s.arms {
		a, c := &s.arms[i], &s.cases[i]
		a.index, a.kind = int32(i), c.kind
		switch c.kind {
		case 0:
			panic(call + ": a case is the zero Case")
		case kindTimer:
			a.due = c.op.(*timerOp).d
			if !clk.started {
				clk.start, clk.started = time.Now(), true
			}
		}
		if c.kind == kindDefault || c.priority != 0 {
			s.ranked = true
		}
		if c.cond != nil {
			s.guarded = true
		}
	}
	if s.ranked {
		slices.SortFunc(s.arms, s.compareRank)
	}
}

// compareRank puts higher priorities first, and every Default behind the rest.
func (s *selection) compareRank(a, b arm) int {
	switch aLast, bLast := a.kind == kindDefault, b.kind == kindDefault; {
	case aLast == bLast:
		return cmp.Compare(s.cases[b.index].priority, s.cases[a.index].priority)
	case aLast:
		return 1
	}
	return -1
}

// round lets one case take effect, and returns its place in s.arms. If none did,
// the outcome holds only the reason.
//
// It calls the function that blocks directly, since after a switch of goroutines
// the processor mispredicts the return from every frame.
func (s *selection) round(ctx context.Context, clk *clock) (i int, o outcome) {
	if len(s.arms) == 0 || s.guarded && !s.switchOn() {
		return 0, outcome{err: ErrNoCases}
	}
	explored := ctx
	if await.Observing() {
		explored = s.exploredContext(ctx)
	}
	for { // again whenever a source or a timer woke the park
		if i, o = s.poll(ctx, clk.elapsed()); o.won {
			return i, o
		}
		await.Parking(explored)
		var w wakers
		var c channels
		s.gather(ctx, clk, &w, &c)
		switch {
		case c.n > len(c.ops) || w.n > len(w.waits) || c.mixed:
			i, o = s.parkReflected(&w)
		case c.n > 0:
			i, o = c.ops[0].park(w, c.ops)
			i = c.arms[i]
		default:
			parkSend[struct{}](&w, nil, struct{}{})
		}
		if o.won {
			return i, o
		}
		if err := await.Err(ctx); err != nil {
			return 0, outcome{err: err}
		}
	}
}

// exploredContext returns the context through which the test explorer sees this
// round. That is ctx, unless only the context of a Done case leads to the explorer.
// In that case the caller's await.Check went unseen, so this reports the await point.
func (s *selection) exploredContext(ctx context.Context) context.Context {
	for _, a := range s.arms {
		if a.kind != kindDone || a.off {
			continue
		}
		other := s.cases[a.index].op.(*doneOp).ctx
		if other.Value(await.ObserverKey{}) != nil && ctx.Value(await.ObserverKey{}) == nil {
			await.Point(other)
			return other
		}
	}
	return ctx
}

// switchOn asks the conditions, and tells whether any case is on.
func (s *selection) switchOn() (anyOn bool) {
	for i := range s.arms {
		a := &s.arms[i]
		cond := s.cases[a.index].cond
		a.off = cond != nil && !cond()
		anyOn = anyOn || !a.off
	}
	return anyOn
}

// poll tries the cases by rank, and equals in a random order, drawn one at a
// time. Starting at a random place would be cheaper, but would favor a ready
// case that follows many idle ones.
func (s *selection) poll(ctx context.Context, now time.Duration) (int, outcome) {
	arms := s.arms
	var dice dice
	end := len(arms) // of the arms that rank as arms[i] does
	if s.ranked {
		end = 0
	}
	for i := range arms {
		if i == end {
			end = s.endOfRank(i)
		}
		if left := end - i; left > 1 {
			j := i + dice.roll(left)
			arms[i], arms[j] = arms[j], arms[i]
		}
		a := &arms[i]
		if a.off || a.kind == kindTimer && a.due > now {
			continue
		}
		op := s.cases[a.index].op
		var o outcome
		if o, a.wait = op.try(ctx); o.won {
			if a.kind == kindTimer && !o.retires {
				a.due = nextBeat(now, op.(*timerOp).d)
			}
			return i, o
		}
	}
	return 0, outcome{}
}

func (s *selection) endOfRank(first int) int {
	for i := first + 1; i < len(s.arms); i++ {
		if s.compareRank(s.arms[first], s.arms[i]) != 0 {
			return i
		}
	}
	return len(s.arms)
}

// dice gets several small rolls out of one random number, which costs as much
// as polling a channel. Each roll leaves a remainder that is still uniform to
// within used/2^64.
type dice struct{ rest, used uint64 }

// roll returns a number below n, which is at most maxCases.
func (d *dice) roll(n int) int {
	if d.used == 0 || d.used > 1<<20 {
		d.rest, d.used = rand.Uint64(), 1
	}
	var face uint64
	face, d.rest = bits.Mul64(d.rest, uint64(n))
	d.used *= uint64(n)
	return int(face)
}
