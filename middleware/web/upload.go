package web

import (
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync/atomic"
)

// An upload is a request body that records how far it has been read.
//
// That matters on HTTP/1, where the server reads the rest of a request before it
// sends the response, so that it can reuse the connection. If the client stalls,
// the response waits indefinitely, unless the connection is marked for closing.
type upload struct {
	io.ReadCloser
	read     atomic.Int64 // bytes so far
	finished atomic.Bool  // the end has been reached
	filled   atomic.Bool  // the last Read filled its buffer
}

// newUpload wraps r's body. It returns nil if r has none.
func newUpload(r *http.Request) *upload {
	if r.Body == nil || r.Body == http.NoBody {
		return nil
	}
	u := &upload{ReadCloser: r.Body}
	u.finished.Store(r.ContentLength == 0)
	return u
}

// Read implements [io.Reader].
func (u *upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if n > 0 {
		u.read.Add(int64(n))
		u.filled.Store(n == len(p))
	}
	if err == io.EOF {
		u.finished.Store(true)
	}
	return n, err
}

// unfinished reports whether some of the body may be unread. u may be nil.
func (u *upload) unfinished() bool { return u != nil && !u.finished.Load() }

// mayHaveHitLimit reports whether an [http.MaxBytesReader] may have stopped the
// reading of u, in a request that is answered with status. u may be nil.
//
// MaxBytesReader marks the connection for closing through an unexported method,
// which no wrapper of the server's writer can have, so this has to be inferred. It
// reads at most one byte past its limit, so the Read that exceeds the limit always
// fills its buffer. A decompressor in between hides that, which leaves the error
// status as a sign. A false positive costs only the reuse of the connection.
func (u *upload) mayHaveHitLimit(status int) bool {
	return u.unfinished() && (u.filled.Load() || u.read.Load() > 0 && status >= http.StatusBadRequest)
}

// closeAfterReply asks an HTTP/1 server to send w's response without reading the
// rest of the request, and then to close the connection. Unlike a Connection
// header it also works after WriteHeader, but it needs every wrapper of the
// server's writer to have an Unwrap method.
func closeAfterReply(w http.ResponseWriter) {
	switch w := w.(type) {
	case *writer:
		_ = w.useLocked(func() error {
			closeAfterReply(w.dst)
			return nil
		})
	case interface{ Unwrap() http.ResponseWriter }:
		closeAfterReply(w.Unwrap())
	default:
		// Exceeding a limit is the only way that net/http offers.
		_, _ = http.MaxBytesReader(w, io.NopCloser(strings.NewReader("x")), 0).Read(make([]byte, 1))
	}
}

// removeFiles removes the temporary files of form, which may be nil. The server
// does that only for its own Request, not for a copy, and on HTTP/1 only if the
// handler returns. Like the server, removeFiles ignores errors.
func removeFiles(form *multipart.Form) {
	if form != nil {
		_ = form.RemoveAll()
	}
}
