package web

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// serverBuffer is how many bytes of a response net/http's HTTP/1 server holds
// before it sends the header.
const serverBuffer = 2048

// A writer guards a ResponseWriter, which must not be used after its ServeHTTP
// has returned: HTTP/2 would panic, and HTTP/1 would write into another
// response's buffer.
//
//  1. Every use of dst is either made with mu held or counted in writes. The uses
//     that can block are counted, so mu is never held across a wait.
//  2. No use starts after the writer is closed or ctx is done. So whoever closes
//     the writer and waits for writes to reach 0 has dst to itself.
//  3. It has no Unwrap method, which would let [http.ResponseController] bypass it.
type writer struct {
	dst     http.ResponseWriter
	header  http.Header
	outer   outerHeaders  // of dst
	request *http.Request // not one that a handler may change
	upload  *upload       // the request's body; may be nil

	// Under Timeout, ctx is the handler's context, and header is a private copy of
	// dst's, because a map is not safe for concurrent use. Otherwise ctx is nil.
	ctx context.Context

	mu       sync.Mutex // guards the rest
	status   int        // 0 until the response has begun
	written  int64      // bytes of the body
	hijacked bool       // the handler has the connection
	closed   bool
	released bool // header belongs to the server again
	writes   int
	idle     await.Signal // notified when a counted use ends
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
	begins := status
	if !isFinal(status) && status != http.StatusSwitchingProtocols {
		begins = 0
	}
	_ = w.use(begins, func(first bool) error {
		switch {
		case w.isHijacked():
			logMisuse(w.request, "response.WriteHeader on hijacked connection")
			return nil
		case !first:
			logMisuse(w.request, "superfluous response.WriteHeader call")
			return nil
		case begins == 0 && w.ctx != nil:
			// The headers of a 1xx response must not appear again in a 503.
			defer replaceHeader(w.dst.Header(), w.dst.Header().Clone())
			w.publishHeader()
		}
		w.dst.WriteHeader(status)
		return nil
	})
}

// Write implements [http.ResponseWriter].
func (w *writer) Write(p []byte) (int, error) {
	return w.write(len(p), func() (int, error) { return w.dst.Write(p) })
}

// WriteString implements [io.StringWriter].
func (w *writer) WriteString(s string) (int, error) {
	return w.write(len(s), func() (int, error) { return io.WriteString(w.dst, s) })
}

// write calls fn, which writes size bytes to dst.
func (w *writer) write(size int, fn func() (int, error)) (n int, err error) {
	err = w.use(http.StatusOK, func(bool) error {
		if w.isHijacked() {
			if size > 0 {
				logMisuse(w.request, "response.Write on hijacked connection")
			}
			return http.ErrHijacked
		}
		w.prepareToSend(size, false)
		n, err = fn()
		return err
	})
	return n, err
}

// Flush implements [http.Flusher].
func (w *writer) Flush() { _ = w.FlushError() }

// FlushError implements [http.ResponseController.Flush].
func (w *writer) FlushError() error {
	return w.use(http.StatusOK, func(first bool) error {
		if w.isHijacked() {
			return http.ErrHijacked
		}
		if first {
			w.dst.WriteHeader(http.StatusOK) // even if dst cannot flush
		}
		w.prepareToSend(0, true)
		return w.control().Flush()
	})
}

// prepareToSend precedes a write of size bytes, or a flush. If that will make the
// server send a refusal while the upload is unfinished, the handler would block
// until its time ran out, and the refusal would be lost. So the server is told not
// to wait for the upload.
func (w *writer) prepareToSend(size int, flush bool) {
	if w.ctx == nil || !w.uploadHoldsResponse() {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.written += int64(size)
	if w.status >= http.StatusMultipleChoices && (flush || w.written > serverBuffer) {
		closeAfterReply(w.dst) // this may lock an outer writer, which never locks w
	}
}

// uploadHoldsResponse reports whether the server may wait for the rest of the
// request before it sends the response.
func (w *writer) uploadHoldsResponse() bool {
	return w.upload.unfinished() && w.request.ProtoMajor == 1
}

// Hijack implements [http.Hijacker].
func (w *writer) Hijack() (conn net.Conn, buf *bufio.ReadWriter, err error) {
	err = w.use(0, func(bool) error {
		if conn, buf, err = w.control().Hijack(); err != nil {
			return err
		}
		if !w.markHijacked() {
			_ = conn.Close()
			conn, buf, err = nil, nil, ErrSent
		}
		return err
	})
	return conn, buf, err
}

// markHijacked records that dst was hijacked, and reports whether the handler may
// have the connection. It may not if the response was given up in the meantime.
// Either way the response counts as begun, since dst cannot send one any more.
func (w *writer) markHijacked() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status == 0 {
		w.status = http.StatusSwitchingProtocols
	}
	w.hijacked = !w.isOver()
	return w.hijacked
}

func (w *writer) isHijacked() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.hijacked
}

// SetReadDeadline implements [http.ResponseController.SetReadDeadline].
func (w *writer) SetReadDeadline(t time.Time) error {
	return w.useLocked(func() error { return w.control().SetReadDeadline(t) })
}

// SetWriteDeadline implements [http.ResponseController.SetWriteDeadline].
func (w *writer) SetWriteDeadline(t time.Time) error {
	return w.useLocked(func() error { return w.control().SetWriteDeadline(t) })
}

// EnableFullDuplex implements [http.ResponseController.EnableFullDuplex].
func (w *writer) EnableFullDuplex() error { return w.useLocked(w.control().EnableFullDuplex) }

func (w *writer) control() *http.ResponseController { return http.NewResponseController(w.dst) }

// useLocked calls fn, a use of dst that cannot block, with mu held.
func (w *writer) useLocked(fn func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isOver() {
		return ErrSent
	}
	return fn()
}

// use calls fn, a use of dst that can block. Unless status is 0, that use begins
// the response with status. The argument to fn is true if the response had not
// begun before.
func (w *writer) use(status int, fn func(first bool) error) (err error) {
	w.mu.Lock()
	if w.isOver() {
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
		if err != nil && w.isOver() {
			err = ErrSent // not the error of the deadline that interrupted fn
		}
	}()
	if first && status != 0 {
		if w.ctx != nil {
			w.publishHeader()
		}
		if isFinal(status) && w.uploadHoldsResponse() && w.upload.mayHaveHitLimit(status) {
			w.dst.Header().Set("Connection", "close")
		}
	}
	return fn(first)
}

// isOver reports whether the writer refuses further use. The caller holds mu.
// Checking ctx here decides a race: a handler that has seen its context end can
// no longer send its own response ahead of the 503.
func (w *writer) isOver() bool { return w.closed || w.ctx != nil && w.ctx.Err() != nil }

// state returns the status with which the response has begun, or 0, and whether
// more of the body can still be written.
func (w *writer) state() (status int, open bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status, !w.closed && !w.hijacked
}

// close refuses further use, and waits for the writes in progress.
func (w *writer) close() {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	_ = w.waitForZero(context.Background(), &w.writes)
}

// release closes a writer that shares dst's header, and stops handing that out.
func (w *writer) release() {
	w.close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
}

// waitForZero waits until the count, which w.mu guards, is 0.
func (w *writer) waitForZero(ctx context.Context, count *int) error {
	for {
		w.mu.Lock()
		if *count == 0 {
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

// publishHeader gives dst a copy of the private header.
func (w *writer) publishHeader() { replaceHeader(w.dst.Header(), w.header.Clone()) }
