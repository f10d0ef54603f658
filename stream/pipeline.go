package stream

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A stage is the part of a [Stream] that does not depend on its type: its place
// in a chain, and its lifetime. A chain is a tree whose root is its last stream.
//
// Invariants:
//
//  1. At most one call is inside a stage, between enter and leave, and none
//     enters once it has stopped. So a stream and its producer need no lock for
//     what only calls touch. A pending pull stands in for the calls until one of
//     them has collected it.
//  2. Every goroutine of a stage is counted in work, by a call that is inside or
//     by a goroutine that is already counted.
//  3. Every wait of a stage ends when life does, and stop ends life.
//  4. A value is always in one place: with a producer, in a pending pull, or on
//     the stack of a call or a counted goroutine, which puts it in one of the
//     former before it leaves. So after stop and join, Close finds them all.
//  5. Closers take turns, stage by stage from the root, so they cannot deadlock
//     even if they start from different streams of one chain.
//  6. A fault has one goroutine, which joins the chain, so that Poll need not.
//     It is the exception to 2: raise waits for it.
type stage struct {
	inputs []*stage
	output atomic.Pointer[stage] // the operator that consumes this one, if any

	parent  context.Context // the constructor's
	life    context.Context // ends with parent, on stop, and when the stream ends
	endLife context.CancelCauseFunc
	forked  context.Context // life, as user code gets it
	atEnd   error           // if not nil, what the stream gives once parent has ended

	state  atomic.Uint32
	left   await.Latch // set once stopped with no call inside
	work   sync.WaitGroup
	fault  atomic.Pointer[chainFault]
	closer chan struct{} // full during a closer's turn
	wake   func()        // if not nil, closes the wait channels that life does not

	// The last result of within. It belongs to the call in progress.
	merged     context.Context
	mergedWith <-chan struct{}
	unmerge    context.CancelFunc
}

// The bits of stage.state.
const (
	stageBusy = 1 << iota
	stageStopped
)

func (st *stage) init(ctx context.Context, inputs []*stage) {
	st.life, st.endLife = context.WithCancelCause(ctx)
	st.parent, st.forked = ctx, task.Fork(st.life)
	st.closer = make(chan struct{}, 1)
	st.inputs = inputs
	for _, in := range inputs {
		in.output.Store(st)
	}
}

// enter admits a call, unless the stage has stopped.
func (st *stage) enter() bool {
	if st.state.CompareAndSwap(0, stageBusy) {
		return true
	}
	if !st.stopped() {
		panic("stream.Stream: two pulls at once; a stream has one consumer, so share a Queue")
	}
	return false
}

func (st *stage) leave() {
	if !st.state.CompareAndSwap(stageBusy, 0) {
		st.settle()
	}
}

func (st *stage) stopped() bool { return st.state.Load()&stageStopped != 0 }

// stop cancels the stage's work and does not wait.
func (st *stage) stop() {
	idle := st.state.Or(stageStopped) == 0
	st.endLife(st.stopReason())
	if idle {
		st.settle()
	}
}

// settle runs once, when the stage has stopped and the last call has left. No
// wait channel can be handed out after that.
func (st *stage) settle() {
	if st.wake != nil {
		st.wake()
	}
	st.left.Set()
}

func (st *stage) stopReason() error {
	if f := st.fault.Load(); f != nil {
		return f.err
	}
	return ErrClosed
}

// interrupted tells whether something outside the stream has ended it.
func (st *stage) interrupted() bool { return st.stopped() || st.parent.Err() != nil }

// interruption is the last error of a stream that was interrupted.
func (st *stage) interruption() error {
	switch {
	case st.stopped():
		return st.stopReason()
	case st.atEnd != nil:
		return st.atEnd
	}
	return await.Err(st.parent)
}

// chain lists st and the stages before it, each once and after its consumer.
func (st *stage) chain() []*stage {
	all, seen := []*stage{st}, map[*stage]bool{}
	for i := 0; i < len(all); i++ {
		for _, in := range all[i].inputs {
			if !seen[in] {
				seen[in] = true
				all = append(all, in)
			}
		}
	}
	return all
}

// join stops st and the stages before it, and waits for their calls and their
// goroutines.
func (st *stage) join() []*stage {
	chain := st.chain()
	for _, st := range chain {
		st.stop()
	}
	for _, st := range chain {
		<-st.left.Chan()
		st.work.Wait()
	}
	return chain
}

// within returns a context with life's values that ends with life or with call.
// A consumer tends to pull under one context, so the last one is kept.
func (st *stage) within(call context.Context) context.Context {
	done := call.Done()
	if done == nil || done == st.life.Done() {
		return st.forked
	}
	if done != st.mergedWith {
		st.forgetMerged()
		st.merged, st.unmerge = cancel.Merge(st.forked, call)
		st.mergedWith = done
	}
	return st.merged
}

func (st *stage) forgetMerged() {
	if st.unmerge != nil {
		st.unmerge()
		st.merged, st.mergedWith, st.unmerge = nil, nil, nil
	}
}

// A chainFault is a panic on its way to the consumer.
type chainFault struct {
	err    *future.PanicError
	joined await.Latch // set once the chain's calls and goroutines have left
	raised atomic.Bool
}

// raise waits for the chain and panics, unless f is nil or has been raised before.
func (f *chainFault) raise() {
	if f == nil {
		return
	}
	<-f.joined.Chan()
	if !f.raised.Swap(true) {
		panic(f.err)
	}
}

// panicked stops the whole chain, the stages after st too. Sending the panic
// down like a value would leave it stuck behind a Map that is full. It must run
// on top of the frames that panicked: see [task.Guard].
func (st *stage) panicked(recovered any) {
	root := st
	for next := st; next != nil; next = next.output.Load() {
		root = next
	}
	isFirst := root.fault.CompareAndSwap(nil, &chainFault{err: task.Caught[future.PanicError](recovered)})
	first, chain := root.fault.Load(), root.chain()
	for _, st := range chain {
		st.fault.CompareAndSwap(nil, first)
	}
	for _, st := range chain {
		st.stop()
	}
	if isFirst {
		go func() {
			root.join()
			first.joined.Set()
		}()
	}
}
