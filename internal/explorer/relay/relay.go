// Package relay implements testutil.Proxy. It copies bytes between TCP clients
// and one server, and lets an [Observer] delay them. It does not interpret the
// bytes, so it works with any protocol, encrypted or not.
package relay

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/belay/belay/internal/explorer/leaks"
)

// A Direction says which way bytes are going.
type Direction int

// The directions.
const (
	ToServer Direction = iota + 1
	ToClient
)

// An Observer is told of the traffic through a [Relay]. Connections are numbered
// from 1. Its methods are called concurrently.
type Observer interface {
	// Received is called for bytes that have been read. They, and all that follow
	// them in that direction on that connection, are held until it returns.
	Received(conn int, d Direction)

	// ServerClosed is called when the server will send no more on a connection.
	ServerClosed(conn int)
}

// A Relay accepts connections on a loopback port, and connects each to a target.
type Relay struct {
	target   string
	logf     func(format string, args ...any)
	listener *net.TCPListener
	stop     context.CancelFunc
	wg       sync.WaitGroup

	mu       sync.Mutex // guards the fields below
	observer Observer
	closed   bool
}

// Listen starts a relay to target. It passes errors that have no caller to logf.
func Listen(target string, logf func(format string, args ...any)) (*Relay, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	r := &Relay{target: target, logf: logf, listener: listener, stop: stop}
	r.wg.Go(func() { r.accept(ctx) })
	return r, nil
}

// Addr returns the address on which r listens.
func (r *Relay) Addr() string { return r.listener.Addr().String() }

// Target returns the address of the server.
func (r *Relay) Target() string { return r.target }

// Close closes the listener and every connection, and waits for r's goroutines.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.stop()
	_ = r.listener.Close()
	r.wg.Wait()
}

// Observe makes o the observer of r until stop is called. A call of one of o's
// methods that is about to start may still be made after that.
func (r *Relay) Observe(o Observer) (stop func(), err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closed:
		return nil, errors.New("it was closed when the test that made it ended")
	case r.observer != nil:
		return nil, errors.New("another exploration is using it; give each parallel test a Proxy of its own")
	}
	r.observer = o
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.observer = nil
	}, nil
}

func (r *Relay) notify(event func(Observer)) {
	r.mu.Lock()
	o := r.observer
	r.mu.Unlock()
	if o != nil {
		event(o)
	}
}

func (r *Relay) accept(ctx context.Context) {
	leaks.Untrack() // Close waits for these goroutines, possibly after a check for leaks
	for id := 1; ; id++ {
		client, err := r.listener.AcceptTCP()
		if err != nil {
			r.logUnlessClosed(ctx, err)
			return
		}
		r.wg.Go(func() { r.serve(ctx, id, client) })
	}
}

func (r *Relay) logUnlessClosed(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.logf("the proxy for %s: %v", r.target, err)
	}
}

// serve relays one connection, until both of its directions have ended.
func (r *Relay) serve(ctx context.Context, id int, client *net.TCPConn) {
	defer client.Close()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.target)
	if err != nil {
		r.logUnlessClosed(ctx, err)
		return
	}
	server := conn.(*net.TCPConn)
	defer server.Close()

	var copies sync.WaitGroup
	defer copies.Wait()
	ended := make(chan struct{}, 2)
	copies.Go(func() {
		r.copy(server, client, id, ToServer)
		ended <- struct{}{}
	})
	copies.Go(func() {
		r.copy(client, server, id, ToClient)
		r.notify(func(o Observer) { o.ServerClosed(id) })
		ended <- struct{}{}
	})
	for range cap(ended) {
		select {
		case <-ended:
		case <-ctx.Done():
			_, _ = client.Close(), server.Close()
			return
		}
	}
}

// copy relays one direction. If dst has gone away, it leaves src open: the other
// direction may still hold bytes that dst sent first, and these must arrive.
func (r *Relay) copy(dst, src *net.TCPConn, id int, d Direction) {
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		if n > 0 {
			r.notify(func(o Observer) { o.Received(id, d) })
			if _, err := dst.Write(buf[:n]); err != nil {
				return
			}
		}
		switch {
		case err == io.EOF:
			_ = dst.CloseWrite()
			return
		case err != nil:
			_ = dst.Close()
			return
		}
	}
}
