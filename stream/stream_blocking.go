package stream

import (
	"context"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
)

// FromBlocking returns a stream of the values that recv returns. It is for a receive that
// takes no context, such as that of a gRPC stream or a websocket. Any error from recv ends
// the stream, and a value that is returned together with an error is ignored.
//
// recv is called only when the stream is pulled, in a goroutine, one call at a time.
//
// interrupt should make a pending recv return, for example by closing the connection. It
// may be nil. The first Close or Abandon calls it once, in a goroutine, whether or not a
// recv is pending. Close then waits for both functions. After a second it gives up and
// returns [ErrStuck], and a recv that is still pending is treated as if it had been
// abandoned. If nothing can interrupt recv, use [Stream.Abandon] in place of Close.
//
// # Cancel safety
//
// A canceled Next leaves recv pending. Its result goes to the next pull, or else its value
// goes to a discard hook, as described at [Stream.Close].
func FromBlocking[T any](recv func() (T, error), interrupt func()) *Stream[T] {
	arg.NotNil("stream.FromBlocking", "recv", recv == nil)
	s := newStream[T](context.Background(), registry.Describe(recv))
	p := &blockingProducer[T]{recv: recv, calls: blockingCalls{stage: &s.stage, interrupt: interrupt}}
	p.out, p.src = s, pollSource[T]{poll: p.poll, ends: func(error) bool { return true }}
	s.src, s.wake, s.blocking = p, p.calls.wake, &p.calls
	return s
}

// Abandon is like [Stream.Close], and closes the whole chain, but does not wait for a
// pending recv of [FromBlocking]. Neither does any other call of Close from then on. Use it
// where that recv cannot end until the caller has returned, as in a gRPC handler.
//
// If the abandoned recv returns a value, the hook that Close would have chosen is called
// on recv's goroutine, and if there is no such hook the value is dropped. Hooks still run
// one at a time. A panic in that recv or that hook crashes the program, since there is no
// caller to pass it to.
//
// # Cancel safety
//
// Abandon takes no context. It waits for everything else that Close waits for.
func (s *Stream[T]) Abandon() error {
	for _, st := range s.chain() {
		if st.blocking != nil {
			st.blocking.abandon()
		}
	}
	return s.Close()
}

type blockingProducer[T any] struct {
	pollProducer[T]
	recv   func() (T, error)
	caller context.Context // the context of the pull in progress, if there is one

	calls     blockingCalls
	unclaimed result[T] // what recv returned; guarded by calls.mu
}

func (p *blockingProducer[T]) pull(ctx context.Context) result[T] {
	p.caller = ctx
	defer func() { p.caller = nil }()
	return p.pollProducer.pull(ctx)
}

func (p *blockingProducer[T]) poll() (v T, _ <-chan struct{}, _ error) {
	c := &p.calls
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := p.unclaimed; r.ok() {
		p.unclaimed = result[T]{}
		return r.v, nil, r.err
	}
	if !c.receiving {
		c.receiving = true
		go p.receive(p.caller)
	}
	return v, c.changed.Chan(), nil
}

// receive is the goroutine of one call of recv. caller may be nil.
func (p *blockingProducer[T]) receive(caller context.Context) {
	r := finalError[T](task.ErrGoexit) // after a panic the stream has stopped, so no pull sees this
	defer func() { p.finish(r) }()
	task.Guard(func() {
		p.out.runListed(caller, func() error {
			v, err := p.recv()
			if r = p.out.valueResult(v); err != nil {
				r = finalError[T](err)
			}
			return failureOf(err)
		})
	}, p.calls.passOnPanic)
}

// finish stores the result of recv.
func (p *blockingProducer[T]) finish(r result[T]) {
	c := &p.calls
	c.mu.Lock()
	p.unclaimed, c.receiving = r, false
	c.changed.Notify()
	closedBy := c.closedBy
	c.mu.Unlock()
	if closedBy != nil && r.err == nil {
		closedBy.discardLate()
	}
}

func (p *blockingProducer[T]) drain(d *discardPlan) {
	p.calls.mu.Lock()
	defer p.calls.mu.Unlock()
	p.unclaimed.drop(d)
}
