package iocall

import (
	"context"

	"github.com/belay/belay/internal/await"
)

// An Inline lets a [Tracker]'s owner make a blocking call on the caller's goroutine.
// It interrupts that call when the caller's context ends.
//
// Invariants:
//
//  1. A call is interrupted only while it is pending and its own context is done. So a
//     callback that runs late, for an earlier context, does nothing.
//  2. The callback stays registered between calls only if the last two had the same
//     context. That saves registering it for each call under a long-lived context, and
//     starts no goroutine when a context that served one call is canceled.
type Inline struct {
	t        *Tracker
	callback func() // contextEnded, stored so that registering it allocates less

	// Guarded by t.Mu.
	done      <-chan struct{} // identifies the last call's context, which may not be comparable
	repeated  bool            // the call before it had that context too
	calling   bool            // between Begin and End
	stop      func() bool     // unregisters the callback; nil if it is not registered
	callbacks int             // how many are registered or running
}

// NewInline returns an Inline for t, which must have an Interrupter. It undoes any
// interrupt that is in effect. The caller must call [Inline.Release] once t is closed.
func NewInline(t *Tracker) *Inline {
	in := &Inline{t: t}
	in.callback = in.contextEnded
	t.Interrupter.Resume()
	return in
}

// Begin records that a call is about to block under ctx. It returns false, and records
// nothing, if ctx is done or the Tracker is closed. The caller must not hold t.Mu.
func (in *Inline) Begin(ctx context.Context) bool {
	await.Parking(ctx)
	done := ctx.Done()
	in.t.Mu.Lock()
	defer in.t.Mu.Unlock()
	if in.t.Closed() || isClosed(done) {
		return false
	}
	if in.repeated = done == in.done; !in.repeated {
		in.unregister()
		in.done = done
	}
	if done != nil && in.stop == nil {
		in.stop = context.AfterFunc(ctx, in.callback)
		in.callbacks++
	}
	in.calling = true
	in.t.Begin()
	return true
}

// End records that the call has returned, and reports whether it was interrupted.
func (in *Inline) End() (interrupted bool) {
	in.t.Mu.Lock()
	defer in.t.Mu.Unlock()
	interrupted = in.t.Interrupted()
	in.calling = false
	in.t.End()
	if !in.repeated {
		in.unregister()
	}
	return interrupted
}

// Release unregisters the callback, and waits for any that has started.
func (in *Inline) Release() {
	in.t.Mu.Lock()
	defer in.t.Mu.Unlock()
	in.unregister()
	for in.callbacks > 0 {
		changed := in.t.Changed()
		in.t.Mu.Unlock()
		<-changed
		in.t.Mu.Lock()
	}
}

// unregister must be called with t.Mu held.
func (in *Inline) unregister() {
	if in.stop != nil && in.stop() {
		in.callbacks--
	}
	in.stop = nil
}

func (in *Inline) contextEnded() {
	in.t.Mu.Lock()
	defer in.t.Mu.Unlock()
	if in.calling && isClosed(in.done) {
		in.t.Interrupt()
	}
	in.callbacks--
	in.t.Notify()
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
