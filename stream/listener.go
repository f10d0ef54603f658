package stream

import (
	"context"
	"net"
	"syscall"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ioerr"
)

// A Listener accepts connections under a context, from any [net.Listener]. It
// accepts only when asked, and holds at most one connection that nobody has taken.
// Goroutines may share it. The zero value is not usable.
type Listener struct {
	inner net.Listener
	call  ioCall

	// Guarded by call.mu.
	held  *accepted // the result that nobody has taken yet
	ended bool      // a caller has been told that inner is closed

	lastErr  error // of the last result that was taken
	failures int   // errors in a row that nothing suggests will pass
}

// maxAcceptFailures is how many errors in a row show that a listener has ended.
const maxAcceptFailures = 100

type accepted struct {
	conn net.Conn
	err  error
}

// NewListener takes over l. The caller must end it with [Listener.Close].
func NewListener(l net.Listener) *Listener {
	arg.NotNil("stream.NewListener", "l", l == nil)
	return &Listener{inner: l, call: ioCall{closer: l}}
}

// Accept returns the next connection, which the caller must close. An error of the
// underlying listener goes to one caller, and the next Accept tries again. After
// Close it gives [ErrClosed].
//
// # Cancel safety
//
// A connection that arrives after a canceled Accept goes to the next Accept or
// Poll, or else is closed by Close.
func (l *Listener) Accept(ctx context.Context) (net.Conn, error) {
	return await.Next(ctx, l.Poll)
}

// Poll is Accept without the wait, which makes l a source for package sel. With no
// result to give, it returns a channel that is closed when there may be one.
func (l *Listener) Poll() (net.Conn, <-chan struct{}, error) {
	c := &l.call
	c.mu.Lock()
	defer c.mu.Unlock()
	switch held := l.held; {
	case c.closed.Load():
		return nil, nil, ErrClosed
	case held != nil:
		l.held = nil
		l.recordResult(held.err)
		return held.conn, nil, held.err
	case !c.pending:
		c.pending = true
		go guardCall(func() { l.finish(l.inner.Accept()) }, func(err error) { l.finish(nil, err) })
	}
	return nil, c.changed.Chan(), nil
}

// recordResult decides whether l is exhausted, given the error that a caller is
// about to get. It needs call.mu.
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

// finish ends the pending Accept, on its goroutine.
func (l *Listener) finish(conn net.Conn, err error) {
	c := &l.call
	c.mu.Lock()
	if !c.closed.Load() {
		l.held = &accepted{conn, err}
	} else if err == nil && conn != nil {
		c.mu.Unlock()
		_ = conn.Close() // nobody has used it, and nobody is left to tell
		c.mu.Lock()
	}
	c.returned()
	c.mu.Unlock()
}

// Exhausted reports whether l has nothing new to return, so that sel.Loop drops its
// case. That is so after Close, after the underlying listener has returned
// [net.ErrClosed], and after it has failed 100 times in a row. Errors that can pass
// do not count: those of a system call, such as too many open files, and a deadline
// that the caller can lift, as described at [Reader.Lines].
func (l *Listener) Exhausted() bool {
	l.call.mu.Lock()
	defer l.call.mu.Unlock()
	return l.ended || l.call.closed.Load()
}

// Close closes the underlying listener, and a connection that nobody took. A
// listener that is already closed is no error. Close may be called from any
// goroutine, and a second call returns what the first did.
//
// # Cancel safety
//
// Close takes no context. It waits for a pending Accept, and gives up with
// [ErrStuck] after a second. A connection that comes even later is still closed.
func (l *Listener) Close() error {
	return l.call.close(func(err error) error {
		l.call.mu.Lock()
		held := l.held
		l.held = nil
		l.call.mu.Unlock()
		if held != nil && held.err == nil && held.conn != nil {
			err = ioerr.Join(err, ioerr.IgnoreClosed(held.conn.Close()))
		}
		return err
	})
}
