package fakenet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// connBuffer is how many bytes each direction holds before a write waits.
const connBuffer = 64 << 10

// A connLock is shared by the two ends of a connection. Its mutex guards both, and
// its signal reports a change to either.
type connLock struct {
	mu      sync.Mutex
	changed await.Signal
}

// A conn is one end of a connection.
type conn struct {
	*connLock
	peer *conn
	addr net.Addr

	unread        bytes.Buffer // written by the peer
	writing       bool         // a Write is in progress; others wait, so that their bytes do not mix
	writeClosed   bool         // by CloseWrite or Close
	closed        bool
	readDeadline  time.Time
	writeDeadline time.Time
}

func newConnPair(from, to net.Addr) (client, server *conn) {
	shared := &connLock{}
	client, server = &conn{connLock: shared, addr: from}, &conn{connLock: shared, addr: to}
	client.peer, server.peer = server, client
	return client, server
}

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.waitFor("read", &c.readDeadline, func() bool { return c.unread.Len() > 0 || c.peer.writeClosed || len(p) == 0 })
	if err != nil {
		return 0, err
	}
	c.changed.Notify()
	return c.unread.Read(p) // io.EOF if it is empty
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.waitFor("write", &c.writeDeadline, func() bool { return !c.writing }); err != nil {
		return 0, err
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Notify()
	}()
	out := &c.peer.unread
	broken := func() bool { return c.writeClosed || c.peer.closed }
	for n < len(p) {
		if err := c.waitFor("write", &c.writeDeadline, func() bool { return out.Len() < connBuffer || broken() }); err != nil {
			return n, err
		}
		if broken() {
			return n, c.opError("write", io.ErrClosedPipe)
		}
		part := p[n:min(len(p), n+connBuffer-out.Len())]
		out.Write(part)
		n += len(part)
		c.changed.Notify()
	}
	return n, nil
}

// waitFor waits until ready returns true, or fails if c is closed or the deadline
// passes. The caller must hold c.mu, which waitFor releases while it waits. The
// deadline is a pointer because it may change during the wait.
func (c *conn) waitFor(op string, deadline *time.Time, ready func() bool) error {
	for {
		switch {
		case c.closed:
			return c.opError(op, net.ErrClosed)
		case !deadline.IsZero() && time.Until(*deadline) <= 0:
			return c.opError(op, os.ErrDeadlineExceeded)
		case ready():
			return nil
		}
		var expired <-chan time.Time
		if !deadline.IsZero() {
			expired = time.After(time.Until(*deadline))
		}
		changed := c.changed.Chan()
		c.mu.Unlock()
		select {
		case <-changed:
		case <-expired:
		}
		c.mu.Lock()
	}
}

func (c *conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.addr, Addr: c.peer.addr, Err: err}
}

// update calls fn with c.mu held, and wakes the goroutines that wait at either
// end. It fails if c is closed.
func (c *conn) update(op string, fn func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.opError(op, net.ErrClosed)
	}
	fn()
	c.changed.Notify()
	return nil
}

func (c *conn) Close() error {
	return c.update("close", func() { c.writeClosed, c.closed = true, true })
}
func (c *conn) CloseWrite() error { return c.update("close", func() { c.writeClosed = true }) }

func (c *conn) SetDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline, c.writeDeadline = t, t })
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline = t })
}
func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.update("set", func() { c.writeDeadline = t })
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }
