package sel

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/belay/belay/internal/await"
)

// A selection is the state of one Select or Loop.
//
// Each round polls the cases, and blocks only if none is ready. A poll that fails
// takes nothing and registers nothing, so a case that succeeds can run its handler
// immediately: there is no other wait to cancel.
//
// The clock is not a field, because its pointers escape and would move the states
// to the heap with them.
type selection struct {
	cases       []Case
	states      []caseState // one for each case that has not retired, sorted by comparePriority
	prioritized bool        // some case has a priority, or is a Default
	guarded     bool        // some case has a condition

	reflected []reflect.SelectCase // empty; its capacity is reused by each parkReflected
}

// A caseState is what a selection knows about one case.
type caseState struct {
	wait     <-chan struct{} // returned by the last poll
	due      time.Duration   // when a timer case is next ready, on the clock
	index    int32           // in cases
	kind     kind
	disabled bool // for this round
}

// prepare fills in s.states, which must be zero, and starts clk if there is a timer.
func (s *selection) prepare(call string, clk *clock) {
	states, cases := s.states, s.cases[:len(s.states)]
	for i := range states {
		st, c := &states[i], &cases[i]
		st.index, st.kind = int32(i), c.kind
		switch c.kind {
		case 0:
			panic(call + ": a case is the zero Case")
		case kindTimer:
			st.due = c.op.(*timerOp).d
			if !clk.started {
				clk.start, clk.started = time.Now(), true
			}
		}
		if c.kind == kindDefault || c.priority != 0 {
			s.prioritized = true
		}
		if c.cond != nil {
			s.guarded = true
		}
	}
	if s.prioritized {
		slices.SortFunc(s.states, s.comparePriority)
	}
}

// comparePriority puts higher priorities first, and every Default last.
func (s *selection) comparePriority(a, b caseState) int {
	switch aLast, bLast := a.kind == kindDefault, b.kind == kindDefault; {
	case aLast == bLast:
		return cmp.Compare(s.cases[b.index].priority, s.cases[a.index].priority)
	case aLast:
		return 1
	}
	return -1
}

// round lets one case take effect, and returns its index in s.states. If none did,
// the outcome holds only the error.
//
// It calls the blocking function directly, without a helper in between, because
// after a switch of goroutines the processor mispredicts the return from every
// frame.
func (s *selection) round(ctx context.Context, clk *clock) (i int, o outcome) {
	if len(s.states) == 0 || s.guarded && !s.evalConditions() {
		return 0, outcome{err: ErrNoCases}
	}
	explored := ctx
	if await.Observing() {
		explored = s.exploredContext(ctx)
	}
	for { // repeats whenever a source or a timer wakes the select
		if i, o = s.poll(ctx, clk.elapsed()); o.won {
			return i, o
		}
		await.Parking(explored)
		var w wakeChannels
		var c channelCases
		s.collectChannels(ctx, clk, &w, &c)
		switch {
		case c.n > len(c.ops) || w.n > len(w.waits) || c.mixed:
			i, o = s.parkReflected(&w)
		case c.n > 0:
			i, o = c.ops[0].park(w, c.ops)
			i = c.indexes[i]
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
	for _, st := range s.states {
		if st.kind != kindDone || st.disabled {
			continue
		}
		other := s.cases[st.index].op.(*doneOp).ctx
		if other.Value(await.ObserverKey{}) != nil && ctx.Value(await.ObserverKey{}) == nil {
			await.Point(other)
			return other
		}
	}
	return ctx
}

// evalConditions calls the conditions, and reports whether any case is enabled.
func (s *selection) evalConditions() (anyEnabled bool) {
	for i := range s.states {
		st := &s.states[i]
		cond := s.cases[st.index].cond
		st.disabled = cond != nil && !cond()
		anyEnabled = anyEnabled || !st.disabled
	}
	return anyEnabled
}

// poll tries the cases in order of priority, and those of equal priority in a
// random order, which it chooses one case at a time. Starting at a random index
// would be cheaper, but would favor a ready case that follows many idle ones.
func (s *selection) poll(ctx context.Context, now time.Duration) (int, outcome) {
	var random randomBits
	states := s.states
	end := len(states) // the end of the cases with the same priority as states[i]
	if s.prioritized {
		end = 0
	}
	for i := range states {
		if i == end {
			end = s.endOfPriority(i)
		}
		if left := end - i; left > 1 {
			j := i + random.intN(left)
			states[i], states[j] = states[j], states[i]
		}
		st := &states[i]
		if st.disabled || st.kind == kindTimer && st.due > now {
			continue
		}
		op := s.cases[st.index].op
		var o outcome
		if o, st.wait = op.try(ctx); o.won {
			if st.kind == kindTimer && !o.retires {
				st.due = nextTick(now, op.(*timerOp).d)
			}
			return i, o
		}
	}
	return 0, outcome{}
}

func (s *selection) endOfPriority(first int) int {
	for i := first + 1; i < len(s.states); i++ {
		if s.comparePriority(s.states[first], s.states[i]) != 0 {
			return i
		}
	}
	return len(s.states)
}
