// Package fakenet provides a listener, connections and a slow reader that work in
// memory. Unlike real ones, they let a synctest bubble's clock advance while a
// goroutine waits for them.
package fakenet

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/belay/belay/internal/await"
)

// Listen returns a listener, and a function that connects to it. A call of that
// function is an await point.
func Listen() (net.Listener, func(context.Context) (net.Conn, error)) {
	l := &listener{}
	return l, l.dial
}

const (
	backlog    = 1024 // the most connections that may wait to be accepted
	serverPort = 0    // so that a real dial to this address reaches nothing
)

var errRefused = errors.New("connection refused")

type listener struct {
	mu      sync.Mutex // guards the fields below
	changed await.Signal
	waiting []*conn // the server's ends that Accept has not returned yet
	dialed  int
	closed  bool
}

// address returns a TCP address, because servers split addresses into a host and
// a port.
func address(port int) net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port} }

func (l *listener) Addr() net.Addr { return address(serverPort) }

func (l *listener) dial(ctx context.Context) (net.Conn, error) {
	if err := await.Check(ctx); err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.waiting) == backlog {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: l.Addr(), Err: errRefused}
	}
	l.dialed++
	client, server := newConnPair(address(1024+l.dialed%60_000), l.Addr())
	l.waiting = append(l.waiting, server)
	l.changed.Notify()
	return client, nil
}

func (l *listener) Accept() (net.Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) == 0 {
		if l.closed {
			return nil, &net.OpError{Op: "accept", Net: "tcp", Addr: l.Addr(), Err: net.ErrClosed}
		}
		changed := l.changed.Chan()
		l.mu.Unlock()
		<-changed
		l.mu.Lock()
	}
	c := l.waiting[0]
	l.waiting = l.waiting[1:]
	return c, nil
}

// Close also closes the connections that have not been accepted.
func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.waiting {
		_ = c.Close() // only a second Close can fail
	}
	l.closed, l.waiting = true, nil
	l.changed.Notify()
	return nil
}
