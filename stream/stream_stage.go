package stream

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A stage is the part of a [Stream] that does not depend on the type of its values: its
// place in a chain, and its lifetime. A chain is a tree whose root is its last stream.
//
// Invariants:
//
//  1. At most one call is inside a stage, between enter and leave, and no call enters
//     after the stage has stopped. So state that only those calls use needs no lock.
//     While a pull is pending, it uses the producer, and the calls do not.
//  2. Every goroutine of a stage is counted in goroutines. It is added by a call that
//     is inside the stage, or by a goroutine that is already counted.
//  3. Every wait in a stage ends when lifetime is done or wake is called, and stop does both.
//  4. A value is always in exactly one place: in a producer, in a pending pull, or on
//     the stack of a call or a counted goroutine. Before that call or goroutine ends,
//     it delivers the value or stores it in one of the first two places. So after stop
//     and join, Close finds every value.
//  5. Close acquires closeLock stage by stage, starting from the root. So concurrent
//     calls cannot deadlock, even if they are on different streams of one chain.
//  6. After a panic, one extra goroutine joins the chain, so that Poll need not block.
//     It is an exception to invariant 2: repanic waits for it.
//  7. The goroutines of FromBlocking are not counted either, because Close may give up on
//     them: see [blockingCalls].
type stage struct {
	inputs []*stage
	output atomic.Pointer[stage] // the operator that consumes this one, if any

	parent        context.Context // the context given to the constructor
	lifetime      why.Context     // canceled with parent, by stop, and when the stream ends
	userCtx       context.Context // lifetime, in the form that is passed to user code
	parentDoneErr error           // if not nil, what the stream returns once parent is done

	state      atomic.Uint32
	finished   await.Latch // set once the stage has stopped and no call is inside
	goroutines sync.WaitGroup
	panicked   atomic.Pointer[chainPanic]
	closeLock  chan struct{} // held by sending to it; a mutex would stop a synctest clock
	wake       func()        // if not nil, closes the wait channels that canceling lifetime does not

	blocking *blockingCalls   // set only by FromBlocking
	origin   *registry.Origin // how package inspect lists the stage's goroutines, or nil

	// The last result of mergeContext. Only the call in progress uses these.
	merged     context.Context
	mergedWith <-chan struct{}
	stopMerged context.CancelFunc
}

// The bits of stage.state.
const (
	stageBusy = 1 << iota
	stageStopped
)

// The reasons that cancel.Why gives for the end of a stage's lifetime.
var (
	streamClosed   = &why.Note{What: "stream closed"}
	streamEnded    = &why.Note{What: "stream ended"}
	streamPanicked = &why.Note{What: "stream panicked"}
)

func (st *stage) init(ctx context.Context, origin *registry.Origin, inputs []*stage) {
	st.lifetime.Init(ctx)
	st.parent, st.userCtx, st.origin = ctx, task.Fork(&st.lifetime), origin
	st.closeLock = make(chan struct{}, 1)
	st.inputs = inputs
	for _, in := range inputs {
		in.output.Store(st)
	}
}

// enter begins a call. It reports false if the stage has stopped.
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
		st.markFinished()
	}
}

func (st *stage) stopped() bool { return st.state.Load()&stageStopped != 0 }

// stop cancels the stage's work. It does not wait for that work to end.
func (st *stage) stop(note *why.Note) {
	before := st.state.Or(stageStopped)
	st.lifetime.Cancel(st.stopReason(), note)
	switch {
	case before == 0:
		st.markFinished()
	case before == stageBusy && st.wake != nil:
		st.wake()
	}
}

// markFinished runs once, when the stage has stopped and the last call has left. After
// that, no call can return a new channel to wait on.
func (st *stage) markFinished() {
	if st.wake != nil {
		st.wake()
	}
	st.finished.Set()
}

func (st *stage) stopReason() error {
	if f := st.panicked.Load(); f != nil {
		return f.err
	}
	return ErrClosed
}

// interrupted reports whether the stream was stopped or its context is done.
func (st *stage) interrupted() bool { return st.stopped() || st.parent.Err() != nil }

// interruptError returns the final error of a stream that was interrupted.
func (st *stage) interruptError() error {
	switch {
	case st.stopped():
		return st.stopReason()
	case st.parentDoneErr != nil:
		return st.parentDoneErr
	}
	return await.Err(st.parent)
}

// chain returns st and the stages before it. Each appears once, after its consumer.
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
func (st *stage) join(note *why.Note) []*stage {
	chain := st.chain()
	for _, st := range chain {
		st.stop(note)
	}
	for _, st := range chain {
		<-st.finished.Chan()
		st.goroutines.Wait()
	}
	return chain
}

// lockChain acquires the closeLock of each stage in a result of chain.
func lockChain(chain []*stage) {
	for _, st := range chain {
		st.closeLock <- struct{}{}
	}
}

func unlockChain(chain []*stage) {
	for _, st := range chain {
		<-st.closeLock
	}
}

// mergeContext returns a context that has lifetime's values, and is canceled when either
// lifetime or call is. A consumer usually pulls with the same context each time, so the
// last result is reused.
func (st *stage) mergeContext(call context.Context) context.Context {
	done := call.Done()
	if done == nil || done == st.lifetime.Done() {
		return st.userCtx
	}
	if done != st.mergedWith {
		st.releaseMerged()
		st.merged, st.stopMerged = cancel.Merge(st.userCtx, call)
		st.mergedWith = done
	}
	return st.merged
}

func (st *stage) releaseMerged() {
	if st.stopMerged != nil {
		st.stopMerged()
		st.merged, st.mergedWith, st.stopMerged = nil, nil, nil
	}
}

// A chainPanic is a recovered panic that is to be passed on to the consumer.
type chainPanic struct {
	err       *future.PanicError
	joined    await.Latch // set once the chain's calls and goroutines have ended
	delivered atomic.Bool
}

// repanic waits for the chain's goroutines, and then panics if no earlier call has. It
// does nothing if f is nil.
func (f *chainPanic) repanic() {
	if f == nil {
		return
	}
	<-f.joined.Chan()
	if !f.delivered.Swap(true) {
		panic(f.err)
	}
}

// stopOnPanic records a panic and stops the whole chain, including the stages after st.
// If the panic were sent down the chain like a value, it could get stuck behind a Map
// that is full. stopOnPanic must be called before the panicking stack is unwound: see
// [task.Guard].
func (st *stage) stopOnPanic(recovered any) {
	root := st
	for next := st; next != nil; next = next.output.Load() {
		root = next
	}
	isFirst := root.panicked.CompareAndSwap(nil, &chainPanic{err: task.AsPanicError[future.PanicError](recovered)})
	first, chain := root.panicked.Load(), root.chain()
	for _, st := range chain {
		st.panicked.CompareAndSwap(nil, first)
	}
	for _, st := range chain {
		st.stop(streamPanicked)
	}
	if isFirst {
		go func() {
			root.join(streamPanicked)
			first.joined.Set()
		}()
	}
}
