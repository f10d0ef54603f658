package service

import (
	"context"
	"net"
	"net/http"
	"sync"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
)

// An activity counts the connections and handlers of an HTTP server, so that they
// can be waited for. The server itself does not wait for a handler that has
// hijacked its connection, nor for any after Close.
type activity struct {
	next     http.Handler
	origin   registry.Origin // of each request
	requests context.Context // ends when the requests are cut off
	idle     await.Latch     // closing is set, and count is 0

	mu      sync.Mutex // guards the fields below
	count   int
	closing bool              // the server accepts no more connections
	aborted bool              // a handler returned after the requests were cut off
	unused  map[net.Conn]bool // the connections on which no request has arrived
}

// track changes srv so that it reports to a new activity.
func track(requests context.Context, srv *http.Server, origin registry.Origin) *activity {
	a := &activity{next: srv.Handler, origin: origin, requests: requests, unused: make(map[net.Conn]bool)}
	if a.next == nil {
		a.next = http.DefaultServeMux
	}
	own := srv.ConnState
	srv.Handler = a
	srv.ConnState = func(c net.Conn, state http.ConnState) {
		if own != nil {
			own(c, state)
		}
		a.connState(c, state)
	}
	return a
}

func (a *activity) connState(c net.Conn, state http.ConnState) {
	validKey, _ := await.Compare(c, c) // a map would panic on any other, or never find it
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case validKey && state == http.StateNew:
		a.unused[c] = true
	case validKey:
		delete(a.unused, c)
	}
	switch state {
	case http.StateNew:
		a.add(1)
	case http.StateHijacked, http.StateClosed:
		a.add(-1)
	}
}

// closeUnusedConns closes the connections on which no request has arrived. It must
// be called after Serve has returned. The server would refuse a request on them by
// then, but Shutdown would wait five seconds for one.
func (a *activity) closeUnusedConns() {
	a.mu.Lock()
	unused := a.unused
	a.unused = nil
	a.mu.Unlock()
	for c := range unused {
		c.Close()
	}
}

func (a *activity) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !a.beginHandler() {
		panic(http.ErrAbortHandler)
	}
	cutOff := false
	func() {
		defer func() { cutOff = a.endHandler() }()
		a.serveAsTask(w, r)
	}()
	if cutOff {
		panic(http.ErrAbortHandler)
	}
}

func (a *activity) serveAsTask(w http.ResponseWriter, r *http.Request) {
	if !registry.On() {
		a.next.ServeHTTP(w, r)
		return
	}
	_ = a.origin.Run(r.Context(), func(ctx context.Context) error {
		inner := r.WithContext(ctx)
		// The server removes the temporary files of the form in its own request.
		defer func() { r.MultipartForm = inner.MultipartForm }()
		a.next.ServeHTTP(w, inner)
		return nil
	})
}

// beginHandler counts a handler, and reports whether it may run. An HTTP/2 handler
// has its own goroutine, which can start after its connection has closed.
func (a *activity) beginHandler() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.idle.IsSet() {
		return false
	}
	a.add(1)
	return true
}

// endHandler stops counting a handler, and reports whether it was cut off.
func (a *activity) endHandler() bool {
	cutOff := a.requests.Err() != nil
	a.mu.Lock()
	defer a.mu.Unlock()
	a.aborted = a.aborted || cutOff
	a.add(-1)
	return cutOff
}

// add changes the count. The caller must hold a.mu.
func (a *activity) add(n int) {
	if a.count += n; a.count == 0 && a.closing {
		a.idle.Set()
	}
}

// finished returns a channel that is closed once no connection or handler is left.
// The server must not accept a connection after this call.
func (a *activity) finished() <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closing = true
	a.add(0)
	return a.idle.Chan()
}

// abortedAny reports whether any handler was cut off.
func (a *activity) abortedAny() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.aborted
}
