package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

const (
	plainText = "text/plain; charset=utf-8"
	binary    = "application/octet-stream"
	jsonText  = "application/json"
)

// An output is where a Context's response goes. That is the App's ResponseWriter,
// or the one from standard middleware for as long as that middleware is running.
type output struct {
	writer
	filtered  bool // standard middleware may change the body's length
	mustAbort bool // the response has begun and is incomplete
}

func newOutput(w http.ResponseWriter, r *http.Request) *output {
	return &output{writer: writer{dst: w, header: w.Header(), outer: outerHeadersOf(w), request: r}}
}

// send sends Status and Body, unless the response has begun. It returns an error if
// the Body fails. It does not if the client does, since nothing can be done then.
func (c *Context) send() error {
	c.noteResources()
	c.implyStatus(nil)
	if c.Sent() {
		return nil
	}
	if !isFinal(c.Status) {
		return fmt.Errorf("web: %d is not a final status", c.Status)
	}
	body := c.Body
	switch {
	case c.implied.status == http.StatusNotFound:
		body = http.StatusText(c.Status)
		c.out.outer.removeAll(c.out.header)
	case !allowsBody(c.Status):
		body = nil
	}

	switch body := body.(type) {
	case nil:
		c.sendEmpty()
	case string:
		if c.sendHeader(plainText, len(body)) {
			_, _ = c.out.WriteString(body)
		}
	case []byte:
		if c.sendHeader(binary, len(body)) {
			_, _ = c.out.Write(body)
		}
	case io.Reader:
		return c.sendReader(body)
	default:
		encoded, err := json.Marshal(body)
		if err != nil {
			return fmt.Errorf("web: encoding the body: %w", err)
		}
		if c.sendHeader(jsonText, len(encoded)) {
			_, _ = c.out.Write(encoded)
		}
	}
	return nil
}

// allowsBody reports whether a response with the given final status may have a body.
func allowsBody(status int) bool {
	return status != http.StatusNoContent && status != http.StatusResetContent && status != http.StatusNotModified
}

// sendEmpty sends a response that has no body, without the headers that announce one.
func (c *Context) sendEmpty() {
	remove := func(names ...string) {
		for _, name := range names {
			if _, ok := c.out.header[name]; ok {
				c.out.outer.remove(c.out.header, name)
			}
		}
	}
	switch {
	case !allowsBody(c.Status):
		remove("Content-Length", "Content-Encoding", "Content-Range", "Content-Type", "Trailer", "Transfer-Encoding")
	case c.root.Method == http.MethodHead: // the headers describe the response to a GET
	case c.Status == http.StatusRequestedRangeNotSatisfiable: // Content-Range gives the resource's length
		remove("Content-Length", "Content-Encoding")
	default:
		remove("Content-Length", "Content-Encoding", "Content-Range")
	}
	c.out.WriteHeader(c.Status)
}

// sendHeader sends the header for a body of the given length, which is -1 if it is
// unknown. It reports whether the body should follow.
func (c *Context) sendHeader(contentType string, length int) bool {
	h, head := c.out.header, c.root.Method == http.MethodHead
	setType(h, contentType)
	switch {
	case length < 0: // a length that a layer has set is used if it can be
		if c.out.outer.encoding != nil || needsChunks(h) {
			h.Del("Content-Length")
		}
	case c.out.filtered && !head:
		h.Del("Content-Length")
	default:
		setLength(h, length)
	}
	c.out.WriteHeader(c.Status)
	return !head
}

// sendReader sends body. It reads before it begins the response, so that the client
// gets a proper error response if the first read fails.
func (c *Context) sendReader(body io.Reader) error {
	length := -1
	if sized, ok := body.(interface {
		Len() int
		io.WriterTo
	}); ok { // such as a bytes.Reader or a strings.Reader
		length = sized.Len()
	}
	if c.root.Method == http.MethodHead {
		c.sendHeader(binary, length)
		return nil
	}
	w := &bodyWriter{c: c, length: length}
	_, err := io.Copy(w, body)
	switch {
	case w.failed:
		// If the client is still there, the response must not look complete.
		c.out.mustAbort = c.root.Context().Err() == nil
		return nil
	case err != nil:
		return fmt.Errorf("web: reading the body: %w", err)
	case !w.begun:
		c.sendHeader(binary, 0)
	}
	return nil
}

// A bodyWriter sends the header at its first write.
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
		w.c.sendHeader(binary, w.length)
	}
	n, err := out.Write(p)
	if err != nil {
		w.failed = true
	} else if w.flush {
		out.Flush()
	}
	return n, err
}
