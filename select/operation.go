package sel

import (
	"context"
	"io"
	"reflect"
	"time"

	"github.com/belay/belay/internal/await"
)

// An operation is what a case does. It holds no state, so that cases can be shared.
type operation interface {
	// try performs the operation and runs the handler, if it can do so without
	// blocking. Otherwise it may return a channel that is closed when the caller
	// should try again. call is the context of the Select or Loop.
	try(call context.Context) (outcome, <-chan struct{})
}

// A channelOp is a send or a receive. It cannot be waited for by polling, because
// it takes effect in the same select statement that blocks.
type channelOp interface {
	operation
	// sharesWith reports whether one call to park can also wait for other.
	sharesWith(other channelOp) bool
	// park blocks on w and on the channels of ops, which holds this operation, then
	// those that it shares with, then nils. If one of ops wins, park runs its handler
	// and returns its index.
	park(w wakeChannels, ops channelOps) (winner int, _ outcome)
	// reflectCase returns the operation as a case for reflect.Select.
	reflectCase() reflect.SelectCase
	// runReflected runs the handler after reflect.Select has chosen that case.
	runReflected(v reflect.Value, ok bool) outcome
}

// An outcome is the result of trying a case. The zero value means that nothing
// took effect.
type outcome struct {
	won     bool
	retires bool // a Loop should remove the case
	err     error
}

// A handler is the handler of a case that carries no value. It may be nil.
type handler func() error

func (fn handler) runHandler(retires bool) outcome {
	o := outcome{won: true, retires: retires}
	if fn != nil {
		o.err = fn()
	}
	return o
}

type onOp[T any] struct {
	src Source[T]
	fn  func(T, error) error
}

func (op *onOp[T]) try(context.Context) (outcome, <-chan struct{}) {
	v, wait, err := op.src.Poll()
	if wait != nil {
		return outcome{}, wait
	}
	// Call Exhausted before the handler runs. If the handler ends the source, the case
	// stays for one more poll, so that the handler sees how the source ended.
	src, canEnd := op.src.(interface{ Exhausted() bool })
	retires := err == io.EOF || canEnd && src.Exhausted()
	return outcome{won: true, retires: retires, err: op.fn(v, err)}, nil
}

type recvOp[T any] struct {
	ch <-chan T
	fn func(T, bool) error
}

func (op *recvOp[T]) runHandler(v T, ok bool) outcome {
	return outcome{won: true, retires: !ok, err: op.fn(v, ok)}
}

func (op *recvOp[T]) try(context.Context) (outcome, <-chan struct{}) {
	select {
	case v, ok := <-op.ch:
		return op.runHandler(v, ok), nil
	default:
		return outcome{}, nil
	}
}

func (*recvOp[T]) sharesWith(other channelOp) bool {
	_, sameType := other.(*recvOp[T])
	return sameType
}

func (op *recvOp[T]) park(w wakeChannels, ops channelOps) (int, outcome) {
	if ops[1] == nil && w.n <= 2 {
		// Even a nil channel adds to the cost of a select statement, so the most common
		// combination has a smaller one.
		select {
		case v, ok := <-op.ch:
			return 0, op.runHandler(v, ok)
		case <-w.canceled:
		case <-w.timer:
		case <-w.waits[0]:
		case <-w.waits[1]:
		}
		return 0, outcome{}
	}
	var in [len(ops)]<-chan T
	for i, other := range ops {
		if other != nil {
			in[i] = other.(*recvOp[T]).ch
		}
	}
	if i, v, ok := parkRecv(&w, &in); i >= 0 {
		return i, ops[i].(*recvOp[T]).runHandler(v, ok)
	}
	return 0, outcome{}
}

func (op *recvOp[T]) reflectCase() reflect.SelectCase { return receiveFrom(op.ch) }

func (op *recvOp[T]) runReflected(received reflect.Value, ok bool) outcome {
	v, _ := reflect.TypeAssert[T](received) // fails only for a nil interface, and then v is nil too
	return op.runHandler(v, ok)
}

type sendOp[T any] struct {
	ch chan<- T
	v  T
	fn handler
}

func (op *sendOp[T]) try(context.Context) (outcome, <-chan struct{}) {
	select {
	case op.ch <- op.v:
		return op.fn.runHandler(false), nil
	default:
		return outcome{}, nil
	}
}

func (*sendOp[T]) sharesWith(channelOp) bool { return false }

//nolint:unparam // A send shares with no other operation, so the winner is always 0.
func (op *sendOp[T]) park(w wakeChannels, _ channelOps) (int, outcome) {
	if parkSend(&w, op.ch, op.v) {
		return 0, op.fn.runHandler(false)
	}
	return 0, outcome{}
}

func (op *sendOp[T]) reflectCase() reflect.SelectCase {
	// Going through a pointer keeps the type of a nil interface.
	v := reflect.ValueOf(&op.v).Elem()
	return reflect.SelectCase{Dir: reflect.SelectSend, Chan: reflect.ValueOf(op.ch), Send: v}
}

func (op *sendOp[T]) runReflected(reflect.Value, bool) outcome { return op.fn.runHandler(false) }

type doneOp struct {
	ctx context.Context
	fn  handler
}

func (op *doneOp) try(call context.Context) (outcome, <-chan struct{}) {
	if await.Err(op.ctx) == nil {
		return outcome{}, op.ctx.Done()
	}
	// One cancellation may have ended both contexts since the round checked the call's
	// context, which takes precedence.
	if await.Err(call) != nil {
		return outcome{}, await.Closed()
	}
	return op.fn.runHandler(true), nil
}

// A timerOp is tried only when it is due, which the selection keeps track of.
type timerOp struct {
	d       time.Duration
	repeats bool
	fn      handler
}

func (op *timerOp) try(context.Context) (outcome, <-chan struct{}) {
	return op.fn.runHandler(!op.repeats), nil
}

// A defaultOp is tried only after all other operations.
type defaultOp struct{ fn handler }

func (op *defaultOp) try(context.Context) (outcome, <-chan struct{}) {
	return op.fn.runHandler(false), nil
}
