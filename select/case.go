package sel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
)

// A Source is anything selectable.
//
// Poll never blocks. It takes a result and returns a nil channel, or takes
// nothing and returns a channel that is closed when it is worth polling again.
// The caller may never come back, so a poll that took nothing must leave nothing
// to undo. The end of a source is io.EOF itself, unwrapped.
//
// A source that can end without io.EOF also has the method Exhausted() bool,
// true once it has nothing new to give.
type Source[T any] interface {
	Poll() (v T, wait <-chan struct{}, err error)
}

// A Case is one arm of a [Select] or a [Loop]. It may be copied, reused, and
// shared by goroutines. The zero value is not usable.
type Case struct {
	op       operation
	cond     func() bool
	priority int
	kind     kind
}

// A kind tells operations apart faster than a type switch can.
type kind uint8

const (
	kindOn kind = iota + 1
	kindRecv
	kindSend
	kindDone
	kindTimer
	kindDefault
)

// isChannel tells whether the operation is a channelOp.
func (k kind) isChannel() bool { return k == kindRecv || k == kindSend }

// isInput tells whether a Loop ends with the last case of such kinds.
func (k kind) isInput() bool { return k == kindOn || k == kindRecv }

// On is ready when src has a result, which fn gets, error included.
func On[T any](src Source[T], fn func(T, error) error) Case {
	arg.NotNil("sel.On", "src", src == nil)
	arg.NotNil("sel.On", "fn", fn == nil)
	return Case{kind: kindOn, op: &onOp[T]{src: src, fn: fn}}
}

// Recv is ready when a receive from ch is. fn gets the value, and ok is false if
// ch is closed. As in a select statement, a nil channel is never ready. fn may
// be nil for a channel of struct{}.
func Recv[T any](ch <-chan T, fn func(v T, ok bool) error) Case {
	if fn == nil {
		_, noValue := any(ch).(<-chan struct{})
		arg.NotNil("sel.Recv", "fn", !noValue)
		fn = func(T, bool) error { return nil }
	}
	return Case{kind: kindRecv, op: &recvOp[T]{ch: ch, fn: fn}}
}

// Send is ready when v can be sent on ch, and fn runs once it has been. If
// another case wins, the caller still owns v. As in a select statement, a nil
// channel is never ready and a closed one panics.
func Send[T any](ch chan<- T, v T, fn func() error) Case {
	return Case{kind: kindSend, op: &sendOp[T]{ch: ch, v: v, fn: fn}}
}

// Done is ready once ctx has ended. It is for a context other than the call's
// own, which always wins.
func Done(ctx context.Context, fn func() error) Case {
	arg.NotNil("sel.Done", "ctx", ctx == nil)
	return Case{kind: kindDone, op: &doneOp{ctx: ctx, fn: fn}}
}

// After is ready d after Select or Loop was called. In a Loop it wins once.
func After(d time.Duration, fn func() error) Case {
	return Case{kind: kindTimer, op: &timerOp{d: d, fn: fn}}
}

// Every is ready at each multiple of d after Loop was called, whatever else has
// won meanwhile. Beats that were missed count as one. In a Select it is [After].
// It panics if d is not positive.
func Every(d time.Duration, fn func() error) Case {
	arg.Positive("sel.Every", "d", d)
	return Case{kind: kindTimer, op: &timerOp{d: d, repeats: true, fn: fn}}
}

// Default wins when no other case is ready, whatever their priorities. In a Loop
// it does so round after round, so its handler has to do work or wait.
func Default(fn func() error) Case { return Case{kind: kindDefault, op: &defaultOp{fn: fn}} }

// If returns a copy of c that is switched off while cond is false. cond is asked
// once each round, on the caller's goroutine; a change while the select is
// parked goes unnoticed. Conditions add up: all of them must hold.
func (c Case) If(cond func() bool) Case {
	arg.NotNil("sel.Case.If", "cond", cond == nil)
	if earlier := c.cond; earlier != nil {
		c.cond = func() bool { return earlier() && cond() }
	} else {
		c.cond = cond
	}
	return c
}

// Priority returns a copy of c with priority n, in place of 0. Of the cases that
// are ready, the highest wins, and equals are chosen uniformly. A case that is
// always ready starves those below it.
func (c Case) Priority(n int) Case {
	c.priority = n
	return c
}
