package sel

import (
	"context"
	"reflect"
	"time"
)

// wakers are the channels that end a park without anything taking effect. Those
// not in use are nil.
type wakers struct {
	canceled <-chan struct{}
	alarm    <-chan time.Time
	n        int // how many waits there are, even if they do not fit
	waits    [fewCases]<-chan struct{}
}

// park waits until a channel case takes effect, or until it is worth looking at
// the context and polling again. Wait channels all have one type, so a few of
// them and one channel case fit a select statement. Anything more needs reflect.
func (s *selection) park(ctx context.Context, clk *clock) (int, outcome) {
	w := wakers{canceled: ctx.Done()}
	channels, channelArm, due := 0, 0, never
	for i := range s.arms {
		switch a := &s.arms[i]; {
		case a.off:
		case a.kind == kindTimer:
			due = min(due, a.due)
		case a.kind.isChannel():
			channels, channelArm = channels+1, i
		case a.wait != nil:
			if w.n < len(w.waits) {
				w.waits[w.n] = a.wait
			}
			w.n++
		}
	}
	if due != never {
		w.alarm = clk.alarm(due)
		defer clk.timer.Stop()
	}
	switch {
	case channels > 1 || w.n > len(w.waits):
		return s.parkReflected(&w)
	case channels == 1:
		return channelArm, s.channelOp(channelArm).park(w)
	}
	parkNative[struct{}](&w, nil, nil, struct{}{})
	return 0, outcome{}
}

func (s *selection) channelOp(arm int) channelOp { return s.cases[s.arms[arm].index].op.(channelOp) }

// parkNative waits for w and for a receive from in or a send of v on out, and
// tells whether one of those two won. Even a nil channel costs a select
// statement something, so the usual small select has a statement of its own.
func parkNative[T any](w *wakers, in <-chan T, out chan<- T, v T) (received T, ok, won bool) {
	if w.n > 2 || out != nil {
		return parkWide(w, in, out, v)
	}
	select {
	case received, ok = <-in:
		won = true
	case <-w.canceled:
	case <-w.alarm:
	case <-w.waits[0]:
	case <-w.waits[1]:
	}
	return received, ok, won
}

func parkWide[T any](w *wakers, in <-chan T, out chan<- T, v T) (received T, ok, won bool) {
	select {
	case received, ok = <-in:
		won = true
	case out <- v:
		won = true
	case <-w.canceled:
	case <-w.alarm:
	case <-w.waits[0]:
	case <-w.waits[1]:
	case <-w.waits[2]:
	case <-w.waits[3]:
	case <-w.waits[4]:
	case <-w.waits[5]:
	case <-w.waits[6]:
	case <-w.waits[7]:
	}
	return received, ok, won
}

// parkReflected gives each arm the reflect case at its own index. The zero
// Value, for a channel, is never ready.
func (s *selection) parkReflected(w *wakers) (int, outcome) {
	var few [fewCases + 2]reflect.SelectCase
	cases := few[:0]
	if n := len(s.arms) + 2; n > len(few) {
		cases = make([]reflect.SelectCase, 0, n)
	}
	for i := range s.arms {
		switch a := &s.arms[i]; {
		case !a.off && a.kind.isChannel():
			cases = append(cases, s.channelOp(i).reflected())
		case !a.off && a.wait != nil:
			cases = append(cases, receiveFrom(a.wait))
		default:
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv})
		}
	}
	if w.canceled != nil {
		cases = append(cases, receiveFrom(w.canceled))
	}
	if w.alarm != nil {
		cases = append(cases, receiveFrom(w.alarm))
	}
	i, v, ok := reflect.Select(cases)
	if i < len(s.arms) && s.arms[i].kind.isChannel() {
		return i, s.channelOp(i).won(v, ok)
	}
	return 0, outcome{}
}

func receiveFrom[T any](ch <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)}
}
