// Package iocall tracks a blocking call, such as a Read, a Write or an Accept, that
// runs in a goroutine and may outlive the wait that started it.
package iocall

import (
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Tracker holds the state of the one call that its owner (a Reader, a Writer or
// a Listener) may have pending, and implements the owner's Close.
//
// Invariants:
//
//  1. At most one call is pending, and none begins after the Tracker is closed.
//  2. Mu is never held during the call, nor during any wait.
//  3. An interrupt is undone only after the call has returned. If it were undone
//     sooner, the call might miss it.
//  4. Every goroutine that waits for the owner waits on Changed, so Close wakes
//     them all.
type Tracker struct {
	Closer      io.Closer   // nil if there is nothing to close
	Interrupter Interrupter // nil if only Closer can end a call

	Mu          sync.Mutex  // guards the next four fields, and the owner's shared fields
	closed      atomic.Bool // may be read without Mu
	pending     bool
	interrupted bool
	changed     await.Signal

	mayGiveUp await.Latch // set once a caller of Close or Shutdown has no time left
	closeErr  error       // does not change once closeDone is set
	closeDone await.Latch
}

// An Interrupter makes a pending call return [os.ErrDeadlineExceeded], and leaves
// the file or connection usable. Neither method blocks.
type Interrupter interface {
	Interrupt()
	Resume() // undoes Interrupt
}

// A DeadlineSetter is a method such as SetReadDeadline, used as an [Interrupter].
//
// Its errors are ignored. It fails only if the file is closed or has no deadlines,
// and then either the call returns by itself or Close reports [ErrStuck].
type DeadlineSetter func(time.Time) error

// Interrupt sets a deadline in the past.
func (set DeadlineSetter) Interrupt() { _ = set(time.Unix(1, 0)) }

// Resume clears the deadline.
func (set DeadlineSetter) Resume() { _ = set(time.Time{}) }

// Run is the body of a goroutine that calls the user's reader, writer or listener.
// There may be no caller waiting for it, so a panic crashes the program. If call
// ends with [runtime.Goexit], Run passes an error to onGoexit.
func Run(call func(), onGoexit func(error)) {
	task.Guard(call, func(recovered any) {
		task.Repanic(recovered)
		onGoexit(task.ErrGoexit)
	})
}

// Closed reports whether Close, Shutdown or MarkClosed has been called.
func (t *Tracker) Closed() bool { return t.closed.Load() }

// The caller of each method below must hold t.Mu.

// Begin records that a call is pending.
func (t *Tracker) Begin() { t.pending = true }

// Pending reports whether a call has begun and not ended.
func (t *Tracker) Pending() bool { return t.pending }

// Interrupt asks the pending call, if there is one, to return.
func (t *Tracker) Interrupt() {
	if t.pending && !t.interrupted && t.Interrupter != nil {
		t.interrupted = true
		t.Interrupter.Interrupt()
	}
}

// Interrupted reports whether the pending call has been asked to return.
func (t *Tracker) Interrupted() bool { return t.interrupted }

// End records that the pending call has returned, and wakes those who wait.
func (t *Tracker) End() {
	if t.interrupted {
		t.interrupted = false
		t.Interrupter.Resume()
	}
	t.pending = false
	t.changed.Notify()
}

// Changed returns a channel that the next End, Notify, Close or Shutdown closes.
func (t *Tracker) Changed() <-chan struct{} { return t.changed.Chan() }

// Notify wakes those who wait on a channel from Changed.
func (t *Tracker) Notify() { t.changed.Notify() }

// MarkClosed closes t without closing t.Closer. No call may be pending.
func (t *Tracker) MarkClosed() {
	t.closed.Store(true)
	t.closeDone.Set()
}
