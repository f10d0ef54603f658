package testutil

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// connBuffer is how many bytes may be in flight in one direction.
const connBuffer = 64 << 10

// A link is what the two ends of a connection share.
type link struct {
	mu      sync.Mutex
	changed await.Signal
}

// A conn is one end of a connection in memory. The link's mu guards both ends.
type conn struct {
	*link
	peer *conn
	addr net.Addr

	inbox           bytes.Buffer
	writing         bool // a Write is in progress, and others wait so as not to mix
	shut, closed    bool // for writing; altogether
	readBy, writeBy time.Time
}

func connect(from, to net.Addr) (client, server *conn) {
	shared := &link{}
	client, server = &conn{link: shared, addr: from}, &conn{link: shared, addr: to}
	client.peer, server.peer = server, client
	return client, server
}

func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.waitFor("read", &c.readBy, func() bool { return c.inbox.Len() > 0 || c.peer.shut || len(p) == 0 })
	if err != nil {
		return 0, err
	}
	c.changed.Notify()
	return c.inbox.Read(p) // io.EOF if it is empty
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.waitFor("write", &c.writeBy, func() bool { return !c.writing }); err != nil {
		return 0, err
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.changed.Notify()
	}()
	out := &c.peer.inbox
	broken := func() bool { return c.shut || c.peer.closed }
	for n < len(p) {
		if err := c.waitFor("write", &c.writeBy, func() bool { return out.Len() < connBuffer || broken() }); err != nil {
			return n, err
		}
		if broken() {
			return n, c.fail("write", io.ErrClosedPipe)
		}
		part := p[n:min(len(p), n+connBuffer-out.Len())]
		out.Write(part)
		n += len(part)
		c.changed.Notify()
	}
	return n, nil
}

// waitFor needs c.mu, and releases it while it waits for ready to hold. The
// deadline may change meanwhile.
func (c *conn) waitFor(op string, deadline *time.Time, ready func() bool) error {
	for {
		switch {
		case c.closed:
			return c.fail(op, net.ErrClosed)
		case !deadline.IsZero() && time.Until(*deadline) <= 0:
			return c.fail(op, os.ErrDeadlineExceeded)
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

func (c *conn) fail(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: c.addr, Addr: c.peer.addr, Err: err}
}

// change applies fn, unless c is closed, and wakes whoever waits.
func (c *conn) change(op string, fn func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.fail(op, net.ErrClosed)
	}
	fn()
	c.changed.Notify()
	return nil
}

func (c *conn) Close() error      { return c.change("close", func() { c.shut, c.closed = true, true }) }
func (c *conn) CloseWrite() error { return c.change("close", func() { c.shut = true }) }

func (c *conn) SetDeadline(t time.Time) error {
	return c.change("set", func() { c.readBy, c.writeBy = t, t })
}

func (c *conn) SetReadDeadline(t time.Time) error  { return c.change("set", func() { c.readBy = t }) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.change("set", func() { c.writeBy = t }) }

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }
