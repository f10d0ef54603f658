package web

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/internal/observe"
)

// An App is an [http.Handler] made of layers. It sends the response after all of
// them have returned, so the outer layers can still change it. If they set neither
// Status nor Body, the response is a 404. A response to a HEAD request has no
// body, and neither has one with status 204, 205 or 304.
//
// The zero value answers every request with a 404. An App must not be copied
// after first use.
type App struct {
	// OnError is called once for each failure: an error that the layers return, an
	// error from reading or encoding the Body, or a panic, which it receives as a
	// *future.PanicError. It must be set before the App serves. If it is nil, the
	// failures that result in a plain 500 are written to the server's ErrorLog.
	//
	// Unless [Context.Sent] is true, Status and Body already hold the response to
	// the failure, and OnError may change them. For an [*Error] that response has
	// its status and message. For an error that only reports the end of the
	// request's context it is a plain 503, and for anything else a plain 500. The
	// headers are kept, except for those that described the old body, such as
	// Content-Type and ETag.
	OnError func(*Context, error)

	stack middleware.Stack[*Context]
}

// Use adds the layers fs inside the existing ones. It may be called while the App
// is serving. A request in progress keeps the layers that it started with.
func (a *App) Use(fs ...middleware.Func[*Context]) {
	for _, f := range fs {
		arg.NotNil("web.App.Use", "a middleware", f == nil)
	}
	a.stack.Use(fs...)
}

// ServeHTTP runs the layers on the calling goroutine, and sends the response.
//
// It panics with [http.ErrAbortHandler] if a layer or the Body fails after the
// response has begun, or if w accepts only part of a reader Body while the
// request's context is still live.
//
// # Cancel safety
//
// If the request's context is already done, no layer runs, and OnError receives
// the context's error. If it ends later, ServeHTTP waits for the layers and sends
// their response. To answer sooner, use [Timeout].
func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := newContext(a, w, r)
	returning := false
	defer func() {
		if !returning {
			removeFiles(r.MultipartForm)
		}
	}()
	defer c.release()

	ctx := context.WithValue(r.Context(), observe.Key[*Context]{}, layerObserver{})
	ctx = context.WithValue(ctx, bridgeKey{}, nil) // a Route in this App must not return to an enclosing one
	if err := outermost(ctx, c, nil); err != nil {
		_ = c.respond(func() error { return err }) // no layer ran, because ctx is done
	}
	if c.out.mustAbort {
		panic(http.ErrAbortHandler)
	}
	if c.out.upload.mayHaveHitLimit(http.StatusOK) {
		closeAfterReply(w) // the limit may have been hit after WriteHeader
	}
	returning = true
}

// outermost is the layer around an App's own. Sending the response from inside a
// layer keeps the contexts of all the others live while the Body is read.
var outermost = middleware.Compose(func(ctx context.Context, c *Context, _ middleware.Next) error {
	_ = c.respond(func() error { return c.app.stack.Run(ctx, c) })
	return nil
})

// respond calls layers and sends their response. If either step fails, it sends
// the response for that failure and returns the failure.
func (c *Context) respond(layers func() error) error {
	defer c.out.close()
	err := catch(layers)
	if err == nil {
		if err = catch(c.send); err == nil {
			return nil
		}
	}
	if isAbort(err) {
		c.out.mustAbort = true
		return err
	}

	c.setErrorResponse(err)
	c.report(err)
	if err := catch(c.send); err != nil {
		logf(c.root, "web: sending the response from OnError: %v", err)
		c.setErrorResponse(err)
		_ = c.send() // a string cannot fail
	}
	return err
}

// setErrorResponse replaces the layers' response with the one for err. If theirs
// has begun and is not complete, it is marked to be aborted instead.
func (c *Context) setErrorResponse(err error) {
	if status, open := c.out.state(); status != 0 || !open {
		c.out.mustAbort = c.out.mustAbort || open
		return
	}
	c.noteResources()
	c.out.outer.removeAll(c.out.header)
	public := c.publicError(err)
	c.Status, c.Body, c.implied = public.status(), public.Error(), impliedStatus{}
}

// report passes err to OnError, unless that already happened inside a [Wrap].
func (c *Context) report(err error) {
	if onlyWraps(err, c.reported) {
		return
	}
	c.reported = err
	if c.app.OnError != nil {
		c.app.OnError(c, err)
	} else if c.publicError(err) == nil {
		logf(c.root, "web: serving %s %q: %v", c.root.Method, c.root.URL.Path, err)
	}
}
