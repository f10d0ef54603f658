package web

import (
	"bytes"
	"context"
	"io"
	"net/http"
)

// sendUnavailable sends a complete 503, even if ServeHTTP cannot return yet.
func sendUnavailable(w http.ResponseWriter) {
	const status = http.StatusServiceUnavailable
	text := http.StatusText(status)
	setType(w.Header(), plainText)
	setLength(w.Header(), len(text))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// copyForLate returns the request for the late handler of [TimeoutWith]. It must be
// called before the handler starts, since that may change the header and the URL.
func (t *timedRequest) copyForLate() *http.Request {
	// Interrupting an upload cancels the request, and an App runs no layer under a
	// done context. Without a bridge, a Route serves by itself.
	ctx := context.WithValue(context.WithoutCancel(t.w.request.Context()), bridgeKey{}, nil)
	r := t.r.Clone(ctx)
	r.Body = timedBody{t}
	return r
}

// serveLate sends the response of late to w. Buffering gives the response a length,
// so that it is complete for an HTTP/1 client even if ServeHTTP cannot return yet.
func serveLate(late http.Handler, w http.ResponseWriter, r *http.Request) {
	outer, closing := outerHeadersOf(w), w.Header().Get("Connection") == "close"
	buffer := &responseBuffer{header: w.Header().Clone()}
	guard := &writer{dst: buffer, header: buffer.header, outer: outer, request: r}
	defer guard.release() // in case late panics
	late.ServeHTTP(guard, r)
	guard.release()

	h := w.Header()
	if buffer.status == 0 {
		replaceHeader(h, buffer.header)
		outer.removeAll(h)
	} else {
		replaceHeader(h, buffer.sentHeader)
	}
	if closing {
		h.Set("Connection", "close")
	}
	switch {
	case buffer.status == 0:
		sendUnavailable(w)
		return
	case !allowsBody(buffer.status):
		buffer.body.Reset()
		h.Del("Content-Length")
	case buffer.body.Len() > 0 || r.Method != http.MethodHead:
		setLength(h, buffer.body.Len())
	}
	w.WriteHeader(buffer.status)
	_, _ = buffer.body.WriteTo(w)
	copyTrailers(h, buffer.header)
	_ = http.NewResponseController(w).Flush()
}

// A responseBuffer is a ResponseWriter that stores the response.
type responseBuffer struct {
	header     http.Header
	status     int         // 0 until the response has begun
	sentHeader http.Header // header as it was when the response began
	body       bytes.Buffer
}

func (b *responseBuffer) Header() http.Header { return b.header }

func (b *responseBuffer) WriteHeader(status int) {
	if b.status == 0 && isFinal(status) {
		b.status, b.sentHeader = status, b.header.Clone()
	}
}

func (b *responseBuffer) Write(p []byte) (int, error) {
	b.WriteHeader(http.StatusOK)
	return b.body.Write(p)
}

func (b *responseBuffer) Flush() {}
