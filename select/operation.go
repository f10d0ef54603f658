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
	// try takes effect and runs the handler if it can do so at once. Otherwise
	// it may return a channel that is closed when it is worth trying again.
	try(call context.Context) (outcome, <-chan struct{})
}

// A channelOp is an operation that only the runtime can wait for, since it takes
// effect in the very select statement that parks.
type channelOp interface {
	operation
	// sharesWith tells whether park can wait for other too.
	sharesWith(other channelOp) bool
	// park waits for w and for the channels of ops, which are this operation,
	// those that it shares with, and nils. If one won, park runs its handler.
	park(w wakeChannels, ops channelOps) (winner int, _ outcome)
	// reflected is the operation's part in a reflect.Select.
	reflectCase() reflect.SelectCase
	// won runs the handler after reflect.Select chose that part.
	runReflected(v reflect.Value, ok bool) outcome
}

// An outcome's zero value means that nothing took effect.
type outcome struct {
	won     bool
	retires bool // the case has nothing more to give a Loop
	err     error
}

// A handler is that of a case with no value. It may be nil.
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
	// Ask before the handler runs. If that ends the source, the next poll will
	// say so, and the handler gets to hear how it ended.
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
		// Even a nil channel costs something, so the usual select has its own statement.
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
	v, _ := reflect.TypeAssert[T](received) // fails only for a nil interface, which v then is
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

//nolint:unparam // It shares with none, so only the first can win.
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
	// One cancel may have ended both contexts since the round looked at its own.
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
