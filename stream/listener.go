package stream

import (
	"context"
	"errors"
	"net"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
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
}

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
		l.held, l.ended = nil, errors.Is(held.err, net.ErrClosed)
		return held.conn, nil, held.err
	case !c.pending:
		c.pending = true
		go guardCall(func() { l.finish(l.inner.Accept()) }, func(err error) { l.finish(nil, err) })
	}
	return nil, c.changed.Chan(), nil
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

// Exhausted tells whether l has nothing new to give: it is closed, or has reported
// that the underlying listener is.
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
			err = joinErrs(err, unlessClosed(held.conn.Close()))
		}
		return err
	})
}
