package grpcbelay

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// A listener remembers the connections that it has accepted, so that they can be closed.
// A gRPC server's Stop does not close those that are still in their handshake, and waits
// for them instead.
type listener struct {
	net.Listener
	close func() error

	mu      sync.Mutex // guards the fields below
	conns   []net.Conn // may include closed ones
	sweepAt int        // the length of conns at which the closed ones are removed
	cutOff  bool       // closeConns has been called
}

func newListener(l net.Listener) *listener {
	return &listener{Listener: l, close: sync.OnceValue(l.Close)}
}

func (l *listener) Close() error { return l.close() }

func (l *listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	switch c.(type) {
	case *net.TCPConn, *net.UnixConn:
		// gRPC sets socket options, and credentials read them, only on these exact types.
	default:
		c = &flaggedConn{Conn: c}
	}
	if !l.add(c) {
		c.Close() // the handshake fails at once
	}
	return c, nil
}

// add remembers c, and reports whether it may stay open.
func (l *listener) add(c net.Conn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.conns) >= l.sweepAt {
		l.conns = slices.DeleteFunc(l.conns, isClosed)
		l.sweepAt = 2 * len(l.conns)
	}
	l.conns = append(l.conns, c)
	return !l.cutOff
}

// closeConns closes every connection, including any that is accepted later.
func (l *listener) closeConns() {
	l.mu.Lock()
	conns := l.conns
	l.conns, l.cutOff = nil, true
	l.mu.Unlock()
	for _, c := range conns {
		if !isClosed(c) {
			c.Close()
		}
	}
}

// isClosed reports whether a connection from Accept has been closed at this end.
func isClosed(c net.Conn) bool {
	if flagged, ok := c.(*flaggedConn); ok {
		return flagged.closed.Load()
	}
	raw, err := c.(syscall.Conn).SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// A flaggedConn records that it has been closed.
type flaggedConn struct {
	net.Conn
	closed atomic.Bool
}

func (c *flaggedConn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}
