package sel

import (
	"context"
	"reflect"
	"time"
)

// wakeChannels are the channels that wake a blocked select without any case taking
// effect. Those not in use are nil.
type wakeChannels struct {
	canceled <-chan struct{}
	timer    <-chan time.Time
	n        int // how many waits there are, even if they do not fit
	waits    [fewCases]<-chan struct{}
}

// channelCases are the sends and receives that a select blocks on. One select
// statement can handle a single send, or a few receives of the same type.
type channelCases struct {
	n       int // how many there are, even if they do not fit
	ops     channelOps
	indexes [len(channelOps{})]int
	mixed   bool // they cannot share a select statement
}

type channelOps [4]channelOp

// collectChannels fills in w and c before the select parks, that is, blocks.
//
// A parked select wakes when a channel case takes effect, or when it should check
// the context and poll again. The channels returned by polls all have the same
// type, so a few of them fit in the same select statement as the channel cases.
// Any larger combination needs reflect.Select.
func (s *selection) collectChannels(ctx context.Context, clk *clock, w *wakeChannels, c *channelCases) {
	w.canceled = ctx.Done()
	due := never
	states := s.states
	for i := range states {
		switch st := &states[i]; {
		case st.disabled:
		case st.kind == kindTimer:
			due = min(due, st.due)
		case st.kind.isChannel():
			if c.n < len(c.ops) && !c.mixed {
				c.ops[c.n], c.indexes[c.n] = s.channelOp(i), i
				c.mixed = c.n > 0 && !c.ops[0].sharesWith(c.ops[c.n])
			}
			c.n++
		case st.wait != nil:
			if w.n < len(w.waits) {
				w.waits[w.n] = st.wait
			}
			w.n++
		}
	}
	if due != never {
		w.timer = clk.timerChan(due)
	}
}

func (s *selection) channelOp(i int) channelOp { return s.cases[s.states[i].index].op.(channelOp) }

// parkRecv waits for w and for a receive from any of in, and returns which of in
// won, or -1.
func parkRecv[T any](w *wakeChannels, in *[len(channelOps{})]<-chan T) (winner int, v T, ok bool) {
	select {
	case v, ok = <-in[0]:
		return 0, v, ok
	case v, ok = <-in[1]:
		return 1, v, ok
	case v, ok = <-in[2]:
		return 2, v, ok
	case v, ok = <-in[3]:
		return 3, v, ok
	case <-w.canceled:
	case <-w.timer:
	case <-w.waits[0]:
	case <-w.waits[1]:
	case <-w.waits[2]:
	case <-w.waits[3]:
	case <-w.waits[4]:
	case <-w.waits[5]:
	case <-w.waits[6]:
	case <-w.waits[7]:
	}
	return -1, v, false
}

// parkSend waits for w and for a send of v on out, and reports whether the send won.
func parkSend[T any](w *wakeChannels, out chan<- T, v T) bool {
	select {
	case out <- v:
		return true
	case <-w.canceled:
	case <-w.timer:
	case <-w.waits[0]:
	case <-w.waits[1]:
	case <-w.waits[2]:
	case <-w.waits[3]:
	case <-w.waits[4]:
	case <-w.waits[5]:
	case <-w.waits[6]:
	case <-w.waits[7]:
	}
	return false
}

// parkReflected parks in reflect.Select. The index of each reflect case is that of
// the corresponding element of s.states. A case with nothing to wait for gets the
// zero Value as its channel, which is never ready.
func (s *selection) parkReflected(w *wakeChannels) (int, outcome) {
	var few [6]reflect.SelectCase
	cases := few[:0]
	if n := len(s.states) + 2; n > len(few) {
		if s.reflected == nil { // a later round has no more cases
			s.reflected = make([]reflect.SelectCase, 0, n)
		}
		cases = s.reflected
		s.unshuffle()
	}
	for i := range s.states {
		switch st := &s.states[i]; {
		case !st.disabled && st.kind.isChannel():
			cases = append(cases, s.channelOp(i).reflectCase())
		case !st.disabled && st.wait != nil:
			cases = append(cases, receiveFrom(st.wait))
		default:
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv})
		}
	}
	if w.canceled != nil {
		cases = append(cases, receiveFrom(w.canceled))
	}
	if w.timer != nil {
		cases = append(cases, receiveFrom(w.timer))
	}
	i, v, ok := reflect.Select(cases)
	if i < len(s.states) && s.states[i].kind.isChannel() {
		return i, s.channelOp(i).runReflected(v, ok)
	}
	return 0, outcome{}
}

// unshuffle puts s.states back in the order of s.cases, if no priority or retirement has
// changed that order. Visiting thousands of cases in the random order that poll leaves
// would miss the processor's cache at each one.
func (s *selection) unshuffle() {
	states := s.states
	if s.prioritized || len(states) != len(s.cases) {
		return
	}
	for i := range states {
		for j := states[i].index; int(j) != i; j = states[i].index {
			states[i], states[j] = states[j], states[i]
		}
	}
}

func receiveFrom[T any](ch <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)}
}
