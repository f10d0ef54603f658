package sel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
)

// A Source produces results that can be selected with [On].
//
// Poll never blocks. Either it takes a result and returns it with a nil channel,
// or it takes nothing and returns a channel that is closed when the caller should
// poll again. The caller might never poll again, so a poll that takes nothing must
// leave nothing to undo. At the end of the source, Poll returns io.EOF itself, not
// wrapped.
//
// A source that can end without returning io.EOF should also have a method
// Exhausted() bool, which reports whether it has nothing new to deliver.
type Source[T any] interface {
	Poll() (v T, wait <-chan struct{}, err error)
}

// A Case is one alternative of a [Select] or a [Loop]. It may be copied and
// reused, and is safe for concurrent use. The zero value is not usable.
type Case struct {
	op       operation
	cond     func() bool
	priority int
	kind     kind
}

// A kind identifies the type of an operation, faster than a type switch can.
type kind uint8

const (
	kindOn kind = iota + 1
	kindRecv
	kindSend
	kindDone
	kindTimer
	kindDefault
)

// isChannel reports whether the operation is a channelOp.
func (k kind) isChannel() bool { return k == kindRecv || k == kindSend }

// isInput reports whether a case of this kind is an input. A Loop ends when its
// last input retires.
func (k kind) isInput() bool { return k == kindOn || k == kindRecv }

// On returns a case that is ready when src has a result. fn is called with that
// result, including its error.
func On[T any](src Source[T], fn func(T, error) error) Case {
	arg.NotNil("sel.On", "src", src == nil)
	arg.NotNil("sel.On", "fn", fn == nil)
	return Case{kind: kindOn, op: &onOp[T]{src: src, fn: fn}}
}

// Recv returns a case that is ready when a receive from ch can proceed. fn is
// called with the value, and ok is false if ch is closed. As in a select
// statement, a nil channel is never ready. fn may be nil for a channel of
// struct{}.
func Recv[T any](ch <-chan T, fn func(v T, ok bool) error) Case {
	if fn == nil {
		_, noValue := any(ch).(<-chan struct{})
		arg.NotNil("sel.Recv", "fn", !noValue)
		fn = func(T, bool) error { return nil }
	}
	return Case{kind: kindRecv, op: &recvOp[T]{ch: ch, fn: fn}}
}

// Send returns a case that is ready when v can be sent on ch. fn is called after v
// has been sent. If another case wins, the caller still owns v. As in a select
// statement, a nil channel is never ready and a closed one causes a panic.
func Send[T any](ch chan<- T, v T, fn func() error) Case {
	return Case{kind: kindSend, op: &sendOp[T]{ch: ch, v: v, fn: fn}}
}

// Done returns a case that is ready once ctx is done. It is for a context other
// than the one passed to Select or Loop, which takes precedence over every case.
func Done(ctx context.Context, fn func() error) Case {
	arg.NotNil("sel.Done", "ctx", ctx == nil)
	return Case{kind: kindDone, op: &doneOp{ctx: ctx, fn: fn}}
}

// After returns a case that is ready once the duration d has passed since Select
// or Loop was called. In a Loop it wins only once.
func After(d time.Duration, fn func() error) Case {
	return Case{kind: kindTimer, op: &timerOp{d: d, fn: fn}}
}

// Every returns a case that is ready at each multiple of d after Loop was called,
// regardless of which other cases have won. Several missed ticks count as one. In
// a Select it is equivalent to [After]. It panics if d is not positive.
func Every(d time.Duration, fn func() error) Case {
	arg.Positive("sel.Every", "d", d)
	return Case{kind: kindTimer, op: &timerOp{d: d, repeats: true, fn: fn}}
}

// Default returns a case that wins when no other case is ready, whatever their
// priorities. In a Loop it wins in every such round, so its handler must do some
// work or wait, or the loop will spin.
func Default(fn func() error) Case { return Case{kind: kindDefault, op: &defaultOp{fn: fn}} }

// If returns a copy of c that is disabled while cond returns false. cond is called
// once in each round, on the caller's goroutine, so a change while the select is
// blocked is not noticed. If c already has conditions, all of them must be true.
func (c Case) If(cond func() bool) Case {
	arg.NotNil("sel.Case.If", "cond", cond == nil)
	if earlier := c.cond; earlier != nil {
		c.cond = func() bool { return earlier() && cond() }
	} else {
		c.cond = cond
	}
	return c
}

// Priority returns a copy of c with priority n. The default is 0. Of the cases
// that are ready, the one with the highest priority wins, and ties are broken
// uniformly at random. A case that is always ready starves those of lower
// priority.
func (c Case) Priority(n int) Case {
	c.priority = n
	return c
}
