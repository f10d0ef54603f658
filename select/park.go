package sel

import (
	"context"
	"math"
	"reflect"
	"time"
)

// wakers are the channels that end a park without anything taking effect. Those
// not in use are nil, which costs a select statement little.
type wakers struct {
	canceled <-chan struct{}
	alarm    <-chan time.Time
	waits    [6]<-chan struct{}
}

// park waits until a channel case takes effect, or until it is worth looking at
// the context and polling again. Wait channels all have one type, so a few of
// them and one channel case fit a select statement. Anything more needs reflect.
func (s *selection) park(ctx context.Context) (int, outcome) {
	w := wakers{canceled: ctx.Done()}
	var (
		waits, channels int
		channel         channelOp
		channelArm      int
		due             = time.Duration(math.MaxInt64)
	)
	for i := range s.arms {
		switch a := &s.arms[i]; {
		case a.off:
		case a.timer:
			due = min(due, a.due)
		case a.wait != nil:
			if waits < len(w.waits) {
				w.waits[waits] = a.wait
			}
			waits++
		default:
			if op, ok := s.cases[a.index].op.(channelOp); ok {
				channel, channelArm = op, i
				channels++
			}
		}
	}
	if due != math.MaxInt64 {
		w.alarm = s.setAlarm(due)
		defer s.timer.Stop()
	}
	switch {
	case channels > 1 || waits > len(w.waits):
		return s.parkReflected(&w)
	case channels == 1:
		return channelArm, channel.park(w)
	}
	parkNative[struct{}](&w, nil, nil, struct{}{})
	return 0, outcome{}
}

func (s *selection) setAlarm(due time.Duration) <-chan time.Time {
	if d := due - s.elapsed(); s.timer == nil {
		s.timer = time.NewTimer(d)
	} else {
		s.timer.Reset(d)
	}
	return s.timer.C
}

// parkNative waits for w and for a receive from in or a send of v on out, and
// tells whether one of those two won.
func parkNative[T any](w *wakers, in <-chan T, out chan<- T, v T) (received T, ok, won bool) {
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
	}
	return received, ok, won
}

// parkReflected gives each arm the reflect case at its own index. The zero
// Value, for a channel, is never ready.
func (s *selection) parkReflected(w *wakers) (int, outcome) {
	var few [8]reflect.SelectCase
	cases := few[:0]
	if n := len(s.arms) + 2; n > len(few) {
		cases = make([]reflect.SelectCase, 0, n)
	}
	for i := range s.arms {
		a := &s.arms[i]
		c := reflect.SelectCase{Dir: reflect.SelectRecv}
		if a.off {
			cases = append(cases, c)
			continue
		}
		if a.wait != nil {
			c = receiveFrom(a.wait)
		} else if op, ok := s.cases[a.index].op.(channelOp); ok {
			c = op.reflected()
		}
		cases = append(cases, c)
	}
	if w.canceled != nil {
		cases = append(cases, receiveFrom(w.canceled))
	}
	if w.alarm != nil {
		cases = append(cases, receiveFrom(w.alarm))
	}
	i, v, ok := reflect.Select(cases)
	if i < len(s.arms) {
		if op, isChannel := s.cases[s.arms[i].index].op.(channelOp); isChannel {
			return i, op.won(v, ok)
		}
	}
	return 0, outcome{}
}

func receiveFrom[T any](ch <-chan T) reflect.SelectCase {
	return reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ch)}
}
