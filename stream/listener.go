package stream

import (
	"context"
	"net"
	"syscall"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/ioerr"
)

// A Listener wraps a [net.Listener] so that waiting for a connection can be canceled.
// It accepts a connection only when asked for one, and holds at most one that no
// caller has received. It is safe for concurrent use. The zero value is not usable.
type Listener struct {
	inner net.Listener
	call  iocall.Tracker

	// Guarded by call.Mu.
	unclaimed *acceptResult // a result that no caller has received yet
	ended     bool          // the errors returned so far show that inner has ended

	lastErr  error // the error of the last result that a caller received
	failures int   // errors in a row, not counting those known to be temporary
}

// maxAcceptFailures is how many errors in a row show that a listener has ended.
const maxAcceptFailures = 100

type acceptResult struct {
	conn net.Conn
	err  error
}

// NewListener returns a Listener that accepts from l. Nothing else may accept from l.
// The caller must call [Listener.Close] when done.
func NewListener(l net.Listener) *Listener {
	arg.NotNil("stream.NewListener", "l", l == nil)
	return &Listener{inner: l, call: iocall.Tracker{Closer: l}}
}

// Accept returns the next connection, which the caller must close. An error from the
// underlying listener is returned to one caller, and the next Accept tries again.
// After Close, Accept returns [ErrClosed].
//
// # Cancel safety
//
// If a connection arrives after an Accept was canceled, the next Accept or Poll
// returns it, or else Close closes it.
func (l *Listener) Accept(ctx context.Context) (net.Conn, error) {
	return await.Next(ctx, l.Poll)
}

// Poll is like Accept, but does not wait, so l can be a case of a select in package
// sel. If no result is ready, Poll returns a channel that is closed when there may be
// one.
func (l *Listener) Poll() (net.Conn, <-chan struct{}, error) {
	c := &l.call
	c.Mu.Lock()
	defer c.Mu.Unlock()
	switch unclaimed := l.unclaimed; {
	case c.Closed():
		return nil, nil, ErrClosed
	case unclaimed != nil:
		l.unclaimed = nil
		l.recordResult(unclaimed.err)
		return unclaimed.conn, nil, unclaimed.err
	case !c.Pending():
		c.Begin()
		go iocall.Run(func() { l.finish(l.inner.Accept()) }, func(err error) { l.finish(nil, err) })
	}
	return nil, c.Changed(), nil
}

// recordResult decides whether l is exhausted, given the error that a caller is
// about to get. call.Mu must be held.
//
// A listener from outside package net may report its end with any error, and may
// also report the failure of a single connection with any error. Only repetition
// tells them apart.
func (l *Listener) recordResult(err error) {
	if _, isErrno := await.AsType[syscall.Errno](err); err == nil || isErrno || ioerr.IsLiftableDeadline(err, l.lastErr) {
		l.failures = 0
	} else {
		l.failures++
	}
	l.lastErr = err
	l.ended = l.failures >= maxAcceptFailures || await.Is(err, net.ErrClosed)
}

// finish records the result of the pending Accept. It runs on that call's goroutine.
func (l *Listener) finish(conn net.Conn, err error) {
	c := &l.call
	c.Mu.Lock()
	if !c.Closed() {
		l.unclaimed = &acceptResult{conn, err}
	} else if err == nil && conn != nil {
		c.Mu.Unlock()
		_ = conn.Close() // it was never used, and there is no caller to report an error to
		c.Mu.Lock()
	}
	c.End()
	c.Mu.Unlock()
}

// Exhausted reports whether l has nothing new to return, so that sel.Loop drops its
// case. That is so after Close, after the underlying listener has returned
// [net.ErrClosed], and after it has failed 100 times in a row. Two kinds of error
// do not count, because they can go away: the error of a system call, such as too many
// open files, and a deadline that the caller can move (see [Reader.Lines]).
func (l *Listener) Exhausted() bool {
	l.call.Mu.Lock()
	defer l.call.Mu.Unlock()
	return l.ended || l.call.Closed()
}

// Close closes the underlying listener, and any connection that was accepted but not
// returned to a caller. It is not an error if the listener is already closed. Close
// may be called from any goroutine, and a second call returns the same result as the
// first.
//
// # Cancel safety
//
// Close takes no context. It waits for a pending Accept, and returns [ErrStuck] if
// that takes more than one second. A connection that arrives later is still closed.
func (l *Listener) Close() error {
	return l.call.Close(func(err error) error {
		l.call.Mu.Lock()
		unclaimed := l.unclaimed
		l.unclaimed = nil
		l.call.Mu.Unlock()
		if unclaimed != nil && unclaimed.err == nil && unclaimed.conn != nil {
			err = ioerr.Join(err, ioerr.IgnoreClosed(unclaimed.conn.Close()))
		}
		return err
	})
}
