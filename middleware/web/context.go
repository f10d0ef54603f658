package web

import (
	"context"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
)

// A Context is one request and its response, on their way through an [App]. Only
// an App makes one. It belongs to the layer that is running: a layer that calls
// next on another goroutine must leave it alone until that call has returned.
type Context struct {
	// Request is the request. Its context is always that of the running layer, so
	// it follows the one passed to next. A layer may replace it.
	Request *http.Request

	// Status is the response's status. Left at 0, it is 200 with a Body and 404
	// without. After next it holds what was or would be sent.
	//
	// If next failed, that is the error's status, which stands unless the layer
	// that handles the error sets another. An implied 404 yields to a later Body,
	// and assigning 404 over it changes nothing: unlike in Koa, a layer that sets
	// both after next sends a 200. For a 404 page of your own, set both in the
	// innermost layer or in a [Route] for "/", or return an [*Error] and let
	// OnError set the Body.
	Status int

	// Body is the response's body. Unless Content-Type is set, its type decides:
	//
	//	string          text/plain
	//	[]byte          application/octet-stream
	//	io.Reader       application/octet-stream
	//	anything else   application/json, by [encoding/json.Marshal]
	//
	// A reader is flushed to the client as it is read, unless its length is
	// known. One that blocks should depend on its layer's context, which lives
	// until the response is sent. If it is an [io.Closer], and was the Body when a
	// layer returned or called next, the App closes it once, whether it was sent,
	// replaced or not needed. So a reader that wraps the Body need not close it.
	Body any

	app      *App
	root     *http.Request // as the App got it
	out      *output
	implied  implied
	reported error // the last that OnError heard of
	closers  []io.Closer
	forms    []*multipart.Form
}

// implied is a Status that the App, and not a layer, put there.
type implied struct {
	status   int // 0 if there is none
	replaced int
	byError  bool
}

// Header returns the response's header. Changes made after the response has
// begun affect only trailers.
func (c *Context) Header() http.Header { return c.out.Header() }

// Writer returns a writer for streaming by hand, which supports
// [http.ResponseController]. Once it has begun the response, Status and Body are
// not sent, and an error aborts the response. After the response, its writes
// give [ErrSent]. It is no [io.ReaderFrom], so files are copied without
// sendfile, and it has no Push, CloseNotify or Unwrap.
func (c *Context) Writer() http.ResponseWriter { return &c.out.writer }

// Sent tells whether the response has begun, so that it is too late to change
// the status and the header. A 1xx does not begin it; a hijack does.
func (c *Context) Sent() bool {
	status, open := c.out.state()
	return status != 0 || !open
}

// follower keeps the promises of Request, Status and Body at each layer.
type follower struct{}

func (follower) Enter(ctx context.Context, c *Context) {
	c.keep()
	c.Request = c.Request.WithContext(ctx)
	c.retract()
}

func (follower) Leave(ctx context.Context, c *Context, err error) {
	c.keep()
	c.Request = c.Request.WithContext(ctx)
	c.imply(err)
}

// imply sets Status to what was sent, or would be if err were the App's result.
func (c *Context) imply(err error) {
	if err == nil && c.implied.byError {
		c.implied = implied{} // a layer has handled the error
	}
	c.retract()
	switch sent, _ := c.out.state(); {
	case sent != 0:
		c.Status = sent
	case err != nil:
		c.implied = implied{status: c.public(err).status(), replaced: c.Status, byError: true}
		c.Status = c.implied.status
	case c.Status != 0:
	case c.Body != nil:
		c.Status = http.StatusOK
	default:
		c.implied = implied{status: http.StatusNotFound}
		c.Status = c.implied.status
	}
}

// retract takes back an implied Status that no layer has changed.
func (c *Context) retract() {
	if c.Status == c.implied.status {
		c.Status = c.implied.replaced
	}
	c.implied = implied{}
}

// public returns what the client may hear of err, or nil if that is nothing.
func (c *Context) public(err error) *Error {
	if _, panicked := errors.AsType[*future.PanicError](err); !panicked {
		if e, _ := errors.AsType[*Error](err); e != nil {
			return e
		}
		if ctx := c.root.Context(); await.IsOnlyCancellation(ctx, err) || errors.Is(err, ErrSent) && ctx.Err() != nil {
			return &Error{Status: http.StatusServiceUnavailable}
		}
	}
	return nil
}

// keep notes what will need cleaning up, before a layer can replace it.
func (c *Context) keep() {
	if body, ok := c.Body.(io.ReadCloser); ok {
		if !slices.ContainsFunc(c.closers, func(kept io.Closer) bool { return alike(kept, body) }) {
			c.closers = append(c.closers, body)
		}
	}
	// The server removes the temporary files only of its own Request.
	if form := c.Request.MultipartForm; form != nil && form != c.root.MultipartForm && !slices.Contains(c.forms, form) {
		c.forms = append(c.forms, form)
	}
}

// release ends the request.
func (c *Context) release() {
	c.out.release()
	c.keep()
	for _, form := range c.forms {
		defer form.RemoveAll() //nolint:errcheck // As in net/http.
	}
	for _, body := range c.closers {
		defer body.Close()
	}
}
