package testutil

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/belay/belay/internal/await"
)

// NewListener returns a listener in memory and the function that connects to it,
// so that servers, net/http's too, run in virtual time. Call it in the scenario.
//
// Its connections behave like TCP's, where those of [net.Pipe] do not: a dial
// succeeds before the Accept, each direction buffers 64 KiB, goroutines may
// write at the same time, and there is a CloseWrite method. Deadlines work.
//
// dial is an await point. It fails once the listener is closed, and while 1,024
// connections wait to be accepted.
func NewListener() (l net.Listener, dial func(context.Context) (net.Conn, error)) {
	ml := &listener{}
	return ml, ml.dial
}

const (
	backlog    = 1024
	serverPort = 0 // so that a real dial, by mistake, reaches nothing
)

var errRefused = errors.New("connection refused")

type listener struct {
	mu      sync.Mutex
	changed await.Signal
	waiting []*conn
	dialed  int
	closed  bool
}

// address is a TCP address because servers split theirs into host and port.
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
	client, server := connect(address(1024+l.dialed%60_000), l.Addr())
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

// Close also closes the connections that nobody accepted.
func (l *listener) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.waiting {
		_ = c.Close() // its first, so it cannot fail
	}
	l.closed, l.waiting = true, nil
	l.changed.Notify()
	return nil
}
