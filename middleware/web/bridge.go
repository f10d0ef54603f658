package web

import (
	"context"
	"mime/multipart"
	"net/http"
	"sync"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/middleware"
)

// A handlerBridge passes a request from the layers to standard handlers, which may
// call back into the layers through a [Route] or the handler that [Wrap] provides.
//
// Standard handlers may call back twice, late, or on a goroutine that they then
// abandon. A middleware.Next handles all those cases, so the callback is made
// through one, and uses the Context only while that Next is running.
type handlerBridge struct {
	out       *output         // where the standard handlers write
	status    int             // out's status before they ran
	encoding  []string        // out's Content-Encoding before they ran
	callback  middleware.Next // leads to runCallback
	remaining middleware.Next // the layers after a Wrap; nil for a Handler

	// These are written by runCallback, and read after it has returned.
	calledBack bool
	pattern    string
	inner      *output // where the response went, if the callback sent it

	mu      sync.Mutex // guards the rest, since a callback can be refused at any time
	err     error
	refused []*multipart.Form // of the requests of refused callbacks
}

// A callback is a call from a standard handler back into the layers.
type callback struct {
	w    http.ResponseWriter
	r    *http.Request
	fn   func(context.Context, *Context) error
	send bool // the response must be sent to w before the call returns

	started bool
}

// bridgeKey is a context key. Its value is the *handlerBridge for the standard
// handlers, and the *callback inside a callback, which hides the bridge so that it
// is not used again.
type bridgeKey struct{}

// CallerOnly makes bridgeKey a task.CallerKey, so that work shared by several requests
// cannot return to the first one's App.
func (bridgeKey) CallerOnly() {}

// serveStandard serves c with the standard handler h.
func serveStandard(ctx context.Context, c *Context, h http.Handler, remaining middleware.Next) (err error) {
	b := &handlerBridge{out: c.out, encoding: c.out.header["Content-Encoding"], remaining: remaining}
	b.status, _ = c.out.state()
	defer func() {
		if b.inner == nil || !b.inner.mustAbort {
			return
		}
		// The panic from callBack has told the standard handlers of the abort. The
		// outer layers get the error that caused it instead.
		if p := recover(); p != nil {
			if p != any(http.ErrAbortHandler) {
				panic(p)
			}
			c.out.mustAbort, err = true, b.result()
		}
	}()
	if err := b.serve(ctx, c, h); err != nil {
		return err
	}
	return b.finish(c)
}

// serve calls h, and waits for any callback. Even if h panics, c gets the changes
// that h made to the request.
func (b *handlerBridge) serve(ctx context.Context, c *Context, h http.Handler) error {
	var r *http.Request // a copy for h, which may run concurrently with the callback
	defer func() {
		c.headers.paused = false
		if r != nil {
			c.Request = r.WithContext(ctx)
		}
		if b.calledBack {
			c.Request.Pattern = b.pattern
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, form := range b.refused {
			c.noteForm(form)
		}
	}()
	layer := func(ctx context.Context, c *Context, callback middleware.Next) error {
		b.callback, c.headers.paused = callback, true
		r = c.Request.WithContext(context.WithValue(ctx, bridgeKey{}, b))
		h.ServeHTTP(&b.out.writer, r)
		return nil
	}
	return middleware.Compose(layer)(ctx, c, func(ctx context.Context) error { return b.runCallback(ctx, c) })
}

// isOwnWriter reports whether w is the writer that the standard handlers were given.
func (b *handlerBridge) isOwnWriter(w http.ResponseWriter) bool {
	own, ok := w.(*writer)
	return ok && own == &b.out.writer
}

// callBack calls back into the layers. It may be called from any goroutine.
func (b *handlerBridge) callBack(call *callback) {
	err := b.callback(context.WithValue(call.r.Context(), bridgeKey{}, call))
	if call.started {
		if call.send && b.inner.mustAbort {
			panic(http.ErrAbortHandler)
		}
		return
	}

	b.mu.Lock()
	b.refused = append(b.refused, call.r.MultipartForm)
	b.mu.Unlock()
	switch {
	case await.Is(err, middleware.ErrNextLate):
	case await.Is(err, middleware.ErrNextTwice):
		b.record(err)
	default: // the context is done
		b.record(err)
		if call.send && b.status == 0 {
			b.outerHeaders(call.w).removeAll(call.w.Header())
			sendUnavailable(call.w) // or the caller would take the silence for a 200
		}
	}
}

// outerHeaders returns the outerHeaders of w, which a standard handler provided.
func (b *handlerBridge) outerHeaders(w http.ResponseWriter) outerHeaders {
	outer := outerHeadersOf(w)
	if sameSlice(outer.encoding, b.encoding) {
		outer.encoding = b.out.outer.encoding // no compressor was added since the layers ran
	}
	return outer
}

// runCallback runs the callback that ctx holds.
func (b *handlerBridge) runCallback(ctx context.Context, c *Context) error {
	call, _ := ctx.Value(bridgeKey{}).(*callback)
	call.started, b.calledBack = true, true
	outer := c.Request
	c.Request, c.headers.paused = call.r.WithContext(ctx), false
	c.noteResources()
	defer func() {
		c.noteResources()
		if c.Request != nil {
			b.pattern = c.Request.Pattern
		}
		c.Request, c.out, c.headers.paused = outer, b.out, true
	}()

	layers := func() error {
		updates := c.headers.updates
		err := await.AddCause(ctx, call.fn(ctx, c))
		// A standard handler that has abandoned this call may be writing the header.
		// So unless this call uses the header anyway, the update is left to the layer
		// that called the standard handlers.
		if call.send || c.headers.updates != updates {
			c.headers.update(c, err)
		}
		return err
	}
	if !call.send {
		b.record(layers())
		return b.result()
	}
	b.inner = newOutput(call.w, c.root)
	b.inner.outer = b.outerHeaders(call.w)
	b.inner.status, b.inner.filtered = b.status, b.out.filtered || !b.isOwnWriter(call.w)
	c.out = b.inner
	b.record(c.respond(layers))
	return b.result()
}

// finish settles the response after the standard handlers have returned.
func (b *handlerBridge) finish(c *Context) error {
	err := b.result()
	status, _ := c.out.state()
	switch {
	case b.inner != nil:
		// If standard middleware recovered an abort, the response must still be
		// aborted, unless that middleware has sent a response of its own.
		sent, _ := b.inner.state()
		c.out.mustAbort = b.inner.mustAbort && (status == sent || status == 0)
		if status == 0 {
			c.out.WriteHeader(http.StatusOK)
		}
		c.out.close()
	case b.calledBack:
	case status != 0:
		c.out.close()
	case err == nil:
		if c.clearImpliedStatus(); c.Status == 0 {
			c.Status = http.StatusOK
		}
	}
	return err
}

// record stores err, unless an error is already stored.
func (b *handlerBridge) record(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = err
	}
}

// result returns the stored error.
func (b *handlerBridge) result() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.err
}
