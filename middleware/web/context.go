package web

import (
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"slices"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
)

// A Context holds one request and its response while they pass through an [App].
// Only an App can create one.
//
// A Context is not safe for concurrent use. It belongs to the running layer, so a
// layer that calls next on another goroutine must not use the Context until that
// call has returned.
type Context struct {
	// Request is the request being served. Its context is always that of the
	// running layer. A layer may replace the Request, but the App overwrites the new
	// one's context, so pass a context to next to give it to the inner layers.
	Request *http.Request

	// Status is the status of the response. If it is left at 0, the status is 200
	// when there is a Body and 404 when there is none. After next returns, Status
	// holds the status that was sent, or that would be sent at that point.
	//
	// If next returned an error, Status is that error's status. A layer that
	// handles the error should set another, or that status is sent.
	//
	// If nothing answered, Status is the default 404, which becomes 200 when a
	// layer sets a Body. Unlike in Koa, that happens even if the layer also assigns
	// 404 to Status, because the App sees no change. To send your own 404 page, set
	// both in the innermost layer or in a [Route] for "/", or return an [*Error] and
	// set the Body in OnError.
	Status int

	// Body is the body of the response. Unless the Content-Type header is set, the
	// type of Body determines it:
	//
	//	string          text/plain
	//	[]byte          application/octet-stream
	//	io.Reader       application/octet-stream
	//	anything else   application/json, encoded by [encoding/json.Marshal]
	//
	// A reader of unknown length is flushed to the client after each read.
	//
	// A reader that can block should stop when its layer's context ends. The App
	// keeps that context live until the response is sent, but an outer layer can
	// end it sooner. In particular, a layer that passes next a context with a
	// timeout and defers the cancel function cancels it before the Body is read.
	// Such a layer should hand the cancel function to [context.AfterFunc] instead,
	// as the example does.
	//
	// If a reader is also an [io.Closer], and is the Body when a layer calls next or
	// finishes, the App closes it exactly once, whether it was sent, replaced or not
	// needed. So a reader that wraps the Body does not have to close it.
	Body any

	app      *App
	root     *http.Request // as the App received it
	out      *output
	implied  impliedStatus
	headers  headerTracker
	reported error // the last error passed to OnError
	closers  []io.Closer
	forms    []*multipart.Form
}

// An impliedStatus is a value of Status that the App set, rather than a layer.
type impliedStatus struct {
	status   int  // 0 if there is none
	replaced int  // the value that Status had before
	byError  bool // it is the status of an error
}

func newContext(a *App, w http.ResponseWriter, r *http.Request) *Context {
	c := &Context{Request: r, app: a, root: r, out: newOutput(w, r)}
	if r.ProtoMajor == 1 {
		if c.out.upload = newUpload(r); c.out.upload != nil {
			c.Request = r.WithContext(r.Context())
			c.Request.Body = c.out.upload
		}
	}
	return c
}

// Header returns the header of the response. Changes made after the response has
// begun affect only trailers.
func (c *Context) Header() http.Header { return c.out.Header() }

// Writer returns a writer through which a layer can send the response itself. Once
// the writer has begun the response, Status and Body are not sent, and an error
// aborts the response. After the response has ended, writes return [ErrSent].
//
// The writer supports [http.ResponseController]. It has no Push, CloseNotify or
// Unwrap method. It does not implement [io.ReaderFrom], so files are copied without
// sendfile.
func (c *Context) Writer() http.ResponseWriter { return &c.out.writer }

// Sent reports whether the response has begun, so that it is too late to change
// the status and the header. Hijacking the connection begins the response. Sending
// a 1xx status does not.
func (c *Context) Sent() bool {
	status, open := c.out.state()
	return status != 0 || !open
}

// A layerObserver updates a Context before and after each layer, so that Request,
// Status and Body behave as documented.
type layerObserver struct{}

func (layerObserver) Enter(ctx context.Context, c *Context) {
	c.switchLayer(ctx, nil, +1)
	c.clearImpliedStatus()
}

func (layerObserver) Leave(ctx context.Context, c *Context, err error) {
	c.switchLayer(ctx, err, -1)
	c.implyStatus(err)
}

func (layerObserver) Skip(ctx context.Context, c *Context, err error) {
	c.switchLayer(ctx, err, 0)
	c.implyStatus(err)
}

// switchLayer hands c to the layer that runs under ctx, and that is the given
// number of levels further in.
func (c *Context) switchLayer(ctx context.Context, err error, levels int) {
	c.noteResources()
	c.headers.update(c, err)
	c.headers.depth += levels
	c.Request = c.Request.WithContext(ctx)
}

// implyStatus sets Status to the status that was sent, or that would be sent if
// err were the result of the App's layers.
func (c *Context) implyStatus(err error) {
	if err == nil && c.implied.byError {
		c.implied = impliedStatus{} // a layer has handled the error
	}
	c.clearImpliedStatus()
	switch sent, _ := c.out.state(); {
	case sent != 0:
		c.Status = sent
	case err != nil:
		c.implied = impliedStatus{status: c.publicError(err).status(), replaced: c.Status, byError: true}
		c.Status = c.implied.status
	case c.Status != 0:
	case c.Body != nil:
		c.Status = http.StatusOK
	default:
		c.implied = impliedStatus{status: http.StatusNotFound}
		c.Status = c.implied.status
	}
}

// clearImpliedStatus undoes implyStatus, unless a layer has changed Status since.
func (c *Context) clearImpliedStatus() {
	if c.Status == c.implied.status {
		c.Status = c.implied.replaced
	}
	c.implied = impliedStatus{}
}

// publicError returns the part of err that the client may see, or nil.
func (c *Context) publicError(err error) *Error {
	if _, panicked := await.AsType[*future.PanicError](err); !panicked {
		if e, _ := await.AsType[*Error](err); e != nil {
			return e
		}
		if ctx := c.root.Context(); await.IsOnlyCancellation(ctx, err) || await.Is(err, ErrSent) && ctx.Err() != nil {
			return &Error{Status: http.StatusServiceUnavailable}
		}
	}
	return nil
}

// noteResources records the Body and the uploaded files for release, before a
// layer can replace them.
func (c *Context) noteResources() {
	if body, ok := c.Body.(io.ReadCloser); ok {
		if !slices.ContainsFunc(c.closers, func(noted io.Closer) bool { return sameValue(noted, body) }) {
			c.closers = append(c.closers, body)
		}
	}
	if c.Request != nil {
		c.noteForm(c.Request.MultipartForm)
	}
}

// noteForm records form for release, unless it is nil or came with the request.
func (c *Context) noteForm(form *multipart.Form) {
	if form != nil && form != c.root.MultipartForm && !slices.Contains(c.forms, form) {
		c.forms = append(c.forms, form)
	}
}

// release ends the request. It closes every Body and removes every uploaded file,
// even if a Close method panics.
func (c *Context) release() {
	c.out.release()
	c.noteResources()
	for _, form := range c.forms {
		defer removeFiles(form)
	}
	for _, body := range c.closers {
		defer body.Close()
	}
}
