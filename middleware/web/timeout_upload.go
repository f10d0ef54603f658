package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/internal/await"
)

// This file keeps a request's body from delaying a response under Timeout.
//
// On HTTP/1 a read deadline is set only on a connection that will be closed. If
// the deadline interrupts the server's background read, the requests that follow on
// the connection start out canceled. If it interrupts a full-duplex upload, Go 1.26
// parses the rest of that upload as the next request.

const (
	// linger is how long an upload is discarded before an early response, and after
	// a 503. Closing a socket that has unread data resets the connection, which can
	// destroy the response.
	linger = 250 * time.Millisecond

	// maxDiscard is how many bytes of an upload are worth reading in order to reuse
	// the connection. The server has the same limit.
	maxDiscard = 256 << 10
)

// longAgo is a deadline that interrupts a read or a write at once.
var longAgo = time.Unix(1, 0)

// settleUpload is called when the handler has returned in time. It makes sure that
// the server will not wait for the upload before it sends the response.
func (t *timedRequest) settleUpload() {
	w := &t.w
	if !w.uploadHoldsResponse() || serverOf(w.request) == nil {
		return
	}
	if w.request.Context().Value(timeoutKey{}) != nil {
		// An enclosing Timeout will do it. Interrupting a read here would cancel
		// the request, and that Timeout would then abort the response.
		return
	}
	if !t.isWorthDiscarding() || !t.discardUpload() {
		deadline, _ := w.ctx.Deadline()
		t.abandonUpload(deadline) // some clients read only when they have sent everything
	}
}

// isWorthDiscarding reports whether reading the rest of the upload could let the
// server reuse the connection.
func (t *timedRequest) isWorthDiscarding() bool {
	w, r := &t.w, t.w.request
	w.mu.Lock()
	defer w.mu.Unlock()
	return t.reads == 0 && // no goroutine of the handler is still reading
		!w.upload.mayHaveHitLimit(w.status) &&
		r.ContentLength-w.upload.read.Load() < maxDiscard &&
		!r.Close && w.dst.Header().Get("Connection") != "close" &&
		r.Header.Get("Expect") == "" // the client may be waiting for a 100 Continue
}

// discardUpload reads the rest of the upload for a short time, and reports whether
// it got to the end.
func (t *timedRequest) discardUpload() bool {
	w := &t.w
	deadline, _ := w.ctx.Deadline()
	interrupted := make(chan struct{})
	timer := time.AfterFunc(min(linger, time.Until(deadline)/2), func() {
		defer close(interrupted)
		_ = w.control().SetReadDeadline(longAgo)
	})
	_, err := io.CopyN(io.Discard, w.upload, maxDiscard)
	if !timer.Stop() {
		<-interrupted
		w.upload.finished.Store(false) // the deadline is set, so the connection must close
		return false
	}
	// If the body is closed, the server has already dealt with it.
	return err == io.EOF || await.Is(err, http.ErrBodyReadAfterClose)
}

// abandonUpload gives up on an unfinished upload. On HTTP/1 the server will send the
// response at once, discard what arrives until the given time, and close the
// connection.
func (t *timedRequest) abandonUpload(until time.Time) {
	// On HTTP/2 the Connection header would shut down the whole connection.
	if w := &t.w; t.interruptReads() && w.request.ProtoMajor == 1 {
		w.dst.Header().Set("Connection", "close")
		closeAfterReply(w.dst)
		_ = w.control().SetReadDeadline(until)
	}
}

// interruptReads makes the reads of an unfinished upload fail, and waits for them.
// It reports whether the upload was unfinished.
func (t *timedRequest) interruptReads() bool {
	w := &t.w
	if !w.upload.unfinished() {
		return false
	}
	// A read that cannot be interrupted is safe to leave: the server ends it.
	if w.control().SetReadDeadline(longAgo) == nil {
		_ = w.waitForZero(context.Background(), &t.reads)
	}
	return true
}

// A timedBody guards a request's body in the way that a writer guards the response.
type timedBody struct{ t *timedRequest }

// Read implements [io.Reader].
func (b timedBody) Read(p []byte) (n int, err error) {
	err = b.use(false, func(closed bool) error {
		if closed {
			return http.ErrBodyReadAfterClose
		}
		n, err = b.t.w.upload.Read(p)
		return err
	})
	return n, err
}

// Close implements [io.Closer].
func (b timedBody) Close() error {
	return b.use(true, func(bool) error {
		if b.t.w.uploadHoldsResponse() && serverOf(b.t.w.request) != nil {
			return nil // the server's Close would wait for the rest, so leave it to the server
		}
		return b.t.w.upload.Close()
	})
}

// use calls fn, a use of the body that can block, and that closes it if closes is
// true. The argument to fn is true if the body was already closed.
func (b timedBody) use(closes bool, fn func(closed bool) error) (err error) {
	t, w := b.t, &b.t.w
	w.mu.Lock()
	if w.isOver() {
		w.mu.Unlock()
		return ErrSent
	}
	closed := t.bodyClosed
	t.bodyClosed = closed || closes
	t.reads++
	w.mu.Unlock()

	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		t.reads--
		w.idle.Notify()
		if err != nil && err != io.EOF && w.isOver() {
			err = ErrSent
		}
	}()
	return fn(closed)
}
