package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const (
	plainText = "text/plain; charset=utf-8"
	binary    = "application/octet-stream"
	jsonText  = "application/json"
)

// bodyHeaders describe a body, and so are wrong for an error sent in its place.
var bodyHeaders = [...]string{
	"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Length",
	"Content-Range", "Content-Type", "Etag", "Expires", "Last-Modified",
}

// An output is where a Context's response goes: to the server, or into standard
// middleware for as long as that is running.
type output struct {
	writer
	inherited http.Header // the bodyHeaders that came with dst, say a compressor's
	filtered  bool        // standard middleware may change the body's length
	cutShort  bool        // the response must be aborted
}

func newOutput(w http.ResponseWriter) *output {
	o := &output{writer: writer{dst: w, header: w.Header()}}
	for _, name := range bodyHeaders {
		if values, ok := o.header[name]; ok {
			if o.inherited == nil {
				o.inherited = http.Header{}
			}
			o.inherited[name] = values
		}
	}
	return o
}

// forgetBody undoes what the layers did to the bodyHeaders.
func (o *output) forgetBody() {
	for _, name := range bodyHeaders {
		if values, ok := o.inherited[name]; ok && name != "Content-Type" {
			o.header[name] = values
		} else {
			delete(o.header, name)
		}
	}
}

// send sends Status and Body, unless the response has begun. It returns the
// Body's failures but not the client's, about which nothing can be done.
func (c *Context) send() error {
	c.keep()
	c.imply(nil)
	if c.Sent() {
		return nil
	}
	if !isFinal(c.Status) {
		return fmt.Errorf("web: %d is not a final status", c.Status)
	}
	body, h := c.Body, c.out.header
	if c.implied.status == http.StatusNotFound {
		body = http.StatusText(c.Status)
		h.Del("Content-Type")
	}
	switch c.Status {
	case http.StatusNoContent, http.StatusResetContent, http.StatusNotModified:
		body = nil
		h.Del("Content-Type")
		h.Del("Content-Length")
		h.Del("Transfer-Encoding")
	}

	switch body := body.(type) {
	case nil:
		c.out.WriteHeader(c.Status)
	case string:
		if c.begin(plainText, len(body)) {
			_, _ = c.out.WriteString(body)
		}
	case []byte:
		if c.begin(binary, len(body)) {
			_, _ = c.out.Write(body)
		}
	case io.Reader:
		return c.stream(body)
	default:
		encoded, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("web: encoding the body: %w", err)
		}
		if c.begin(jsonText, len(encoded)) {
			_, _ = c.out.Write(encoded)
		}
	}
	return nil
}

// begin sends the header for a body of the given length, or -1 if that is
// unknown, and tells whether the body should follow.
func (c *Context) begin(contentType string, length int) bool {
	h, head := c.out.header, c.root.Method == http.MethodHead
	setType(h, contentType)
	switch {
	case length < 0:
	case c.out.filtered && !head:
		h.Del("Content-Length")
	default:
		setLength(h, length)
	}
	c.out.WriteHeader(c.Status)
	return !head
}

// stream sends body. It reads before it begins the response, so that a reader
// which fails at once still gets the client a proper error.
func (c *Context) stream(body io.Reader) error {
	length := -1
	if sized, ok := body.(interface {
		Len() int
		io.WriterTo
	}); ok { // as the readers of bytes and strings are
		length = sized.Len()
	}
	if c.root.Method == http.MethodHead {
		c.begin(binary, length)
		return nil
	}
	w := &bodyWriter{c: c, length: length}
	_, err := io.Copy(w, body)
	switch {
	case w.failed:
		// If the client is still there, it must not take the part for the whole.
		c.out.cutShort = c.root.Context().Err() == nil
		return nil
	case err != nil:
		return fmt.Errorf("web: reading the body: %w", err)
	case !w.begun:
		c.begin(binary, 0)
	}
	return nil
}

// A bodyWriter begins the response at its first write.
type bodyWriter struct {
	c      *Context
	length int
	begun  bool
	flush  bool
	failed bool
}

func (w *bodyWriter) Write(p []byte) (int, error) {
	out := w.c.out
	if !w.begun {
		w.begun, w.flush = true, w.length < 0 && out.header.Get("Content-Length") == ""
		w.c.begin(binary, w.length)
	}
	n, err := out.Write(p)
	if err != nil {
		w.failed = true
	} else if w.flush {
		out.Flush()
	}
	return n, err
}

// setType sets Content-Type unless it is set, and then forbids a browser to
// guess another: text from a user must not turn into a page.
func setType(h http.Header, contentType string) {
	if _, ok := h["Content-Type"]; !ok {
		h.Set("Content-Type", contentType)
		h.Set("X-Content-Type-Options", "nosniff")
	}
}

// setLength sets Content-Length, unless a compressor may be at work further out,
// or there are trailers, which on HTTP/1 need a chunked body.
func setLength(h http.Header, length int) {
	for name := range h {
		if name == "Content-Encoding" || name == "Trailer" || strings.HasPrefix(name, http.TrailerPrefix) {
			h.Del("Content-Length")
			return
		}
	}
	h.Set("Content-Length", strconv.Itoa(length))
}
