package web

import (
	"bufio"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// A writer guards a ResponseWriter, which must not be touched once its ServeHTTP
// has returned: HTTP/2 would panic, and HTTP/1 write into another's buffer.
//
//  1. Every use of dst is either made under mu or counted in writes. Those that
//     can block are counted, so mu is never held across a wait.
//  2. No use starts once the writer is closed or ctx has ended. So whoever
//     closes it and waits for writes to reach 0 has dst to itself.
//  3. It has no Unwrap, by which [http.ResponseController] would pass it by.
type writer struct {
	dst    http.ResponseWriter
	header http.Header

	// Under Timeout, ctx ends the handler's time and header is not dst's, since
	// a map has no lock. Otherwise ctx is nil.
	ctx context.Context

	mu       sync.Mutex // guards the rest
	status   int        // 0 until the response has begun
	hijacked bool
	closed   bool
	released bool // header is the server's again
	writes   int
	idle     await.Signal // a counted use has ended
}

// Header implements [http.ResponseWriter].
func (w *writer) Header() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.released {
		return http.Header{}
	}
	return w.header
}

// WriteHeader implements [http.ResponseWriter].
func (w *writer) WriteHeader(status int) {
	commits := status
	if !isFinal(status) && status != http.StatusSwitchingProtocols {
		commits = 0
	}
	_ = w.use(commits, func(first bool) error {
		if first && commits == 0 && w.ctx != nil {
			// The headers of a 1xx must not turn up again in a 503.
			defer replace(w.dst.Header(), w.dst.Header().Clone())
			w.publish()
		}
		w.dst.WriteHeader(status)
		return nil
	})
}

// Write implements [http.ResponseWriter].
func (w *writer) Write(p []byte) (n int, err error) {
	err = w.use(http.StatusOK, func(bool) error {
		n, err = w.dst.Write(p)
		return err
	})
	return n, err
}

// WriteString implements [io.StringWriter].
func (w *writer) WriteString(s string) (n int, err error) {
	err = w.use(http.StatusOK, func(bool) error {
		n, err = io.WriteString(w.dst, s)
		return err
	})
	return n, err
}

// Flush implements [http.Flusher].
func (w *writer) Flush() { _ = w.FlushError() }

// FlushError serves [http.ResponseController.Flush].
func (w *writer) FlushError() error {
	return w.use(http.StatusOK, func(first bool) error {
		if first {
			w.dst.WriteHeader(http.StatusOK) // even if dst cannot flush
		}
		return w.control().Flush()
	})
}

// Hijack implements [http.Hijacker].
func (w *writer) Hijack() (conn net.Conn, buf *bufio.ReadWriter, err error) {
	err = w.use(0, func(bool) error {
		if conn, buf, err = w.control().Hijack(); err != nil {
			return err
		}
		if !w.handOver() {
			_ = conn.Close()
			conn, buf, err = nil, nil, ErrSent
		}
		return err
	})
	return conn, buf, err
}

// handOver notes a hijack, unless the response was given up meanwhile.
func (w *writer) handOver() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hijacked = !w.over()
	if w.hijacked && w.status == 0 {
		w.status = http.StatusSwitchingProtocols
	}
	return w.hijacked
}

// SetReadDeadline serves [http.ResponseController.SetReadDeadline].
func (w *writer) SetReadDeadline(t time.Time) error {
	return w.set(func() error { return w.control().SetReadDeadline(t) })
}

// SetWriteDeadline serves [http.ResponseController.SetWriteDeadline].
func (w *writer) SetWriteDeadline(t time.Time) error {
	return w.set(func() error { return w.control().SetWriteDeadline(t) })
}

// EnableFullDuplex serves [http.ResponseController.EnableFullDuplex].
func (w *writer) EnableFullDuplex() error { return w.set(w.control().EnableFullDuplex) }

func (w *writer) control() *http.ResponseController { return http.NewResponseController(w.dst) }

// set makes a use of dst that cannot block.
func (w *writer) set(fn func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.over() {
		return ErrSent
	}
	return fn()
}

// use makes a use of dst that can block, and that begins the response unless
// status is 0. It tells fn whether the response had yet to begin.
func (w *writer) use(status int, fn func(first bool) error) (err error) {
	w.mu.Lock()
	if w.over() {
		w.mu.Unlock()
		return ErrSent
	}
	first := w.status == 0
	if first {
		w.status = status
	}
	w.writes++
	w.mu.Unlock()

	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.writes--
		w.idle.Notify()
		if err != nil && w.over() {
			err = ErrSent // not the error of the deadline that interrupted it
		}
	}()
	if first && status != 0 && w.ctx != nil {
		w.publish()
	}
	return fn(first)
}

// over needs w.mu. Looking at ctx settles a race: a handler that has seen its
// context end can no longer get an answer in ahead of the 503.
func (w *writer) over() bool { return w.closed || w.ctx != nil && w.ctx.Err() != nil }

// state returns the status with which the response has begun, or 0, and whether
// its body may yet grow.
func (w *writer) state() (status int, open bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status, !w.closed && !w.hijacked
}

// close ends the response, and waits for the writes under way.
func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	_ = w.wait(context.Background(), &w.writes)
}

// release closes a writer that shares dst's header, and lets go of that too.
func (w *writer) release() {
	w.close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
}

// wait parks until uses, which w.mu guards, is 0.
func (w *writer) wait(ctx context.Context, uses *int) error {
	for {
		w.mu.Lock()
		if *uses == 0 {
			w.mu.Unlock()
			return nil
		}
		idle := w.idle.Chan()
		w.mu.Unlock()
		if err := await.Wait(ctx, idle); err != nil {
			return err
		}
	}
}

// publish gives dst a copy of a private header.
func (w *writer) publish() { replace(w.dst.Header(), w.header.Clone()) }

// publishTrailers leaves the rest of dst's header alone, since middleware
// further out may have changed it and not sent it yet.
func (w *writer) publishTrailers() {
	declared := make(map[string]bool)
	for _, list := range w.header["Trailer"] {
		for name := range strings.SplitSeq(list, ",") {
			declared[http.CanonicalHeaderKey(strings.TrimSpace(name))] = true
		}
	}
	for name, values := range w.header {
		if declared[name] || strings.HasPrefix(name, http.TrailerPrefix) {
			w.dst.Header()[name] = values
		}
	}
}

func replace(dst, src http.Header) {
	clear(dst)
	maps.Copy(dst, src)
}
