package web

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/internal/follow"
)

// An App is an [http.Handler] made of layers. It sends the response after they
// have all returned, so outer layers can still change it. With no Status and no
// Body that is a 404. A response to HEAD, and a 204, 205 or 304, has no body.
//
// The zero value answers every request with a 404. An App must not be copied
// after first use.
type App struct {
	// OnError hears once of each error that the layers return or that reading or
	// encoding the Body gives, and of each panic, as a *future.PanicError. Set
	// it before serving. If it is nil, failures that end in a bare 500 go to the
	// server's ErrorLog.
	//
	// Unless [Context.Sent] is true, Status and Body already hold the response,
	// and OnError may change them. That is an [*Error]'s status and message, a
	// bare 503 if the request's context has ended and the error only reports
	// that, and otherwise a bare 500. The headers stay, but for those that
	// described the old body, such as Content-Type, ETag and Cache-Control.
	OnError func(*Context, error)

	stack middleware.Stack[*Context]
}

// Use adds fs inside the layers that are there. It is safe while the App serves:
// a request keeps the layers that it started with.
func (a *App) Use(fs ...middleware.Func[*Context]) {
	for _, f := range fs {
		arg.NotNil("web.App.Use", "a middleware", f == nil)
	}
	a.stack.Use(fs...)
}

// ServeHTTP runs the layers, on the calling goroutine, and sends the response.
// If a layer or the Body fails after the response has begun, or w takes only part
// of a reader while the request is live, it panics with [http.ErrAbortHandler].
//
// # Cancel safety
//
// If the request's context is already done, no layer runs, and its error goes to
// OnError. If it ends later, ServeHTTP waits for the layers and sends what they
// leave. See [Timeout] for answering sooner.
func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &Context{Request: r, app: a, root: r, out: newOutput(w)}
	defer c.release()

	ctx := context.WithValue(r.Context(), follow.Key[*Context]{}, follower{})
	ctx = context.WithValue(ctx, tripKey{}, nil) // a Route in here must not rejoin an App out there
	if err := outermost(ctx, c, nil); err != nil {
		_ = c.respond(func() error { return err }) // refused, for a done context
	}
	if c.out.cutShort {
		panic(http.ErrAbortHandler)
	}
}

// outermost sends the response from inside a layer, which keeps the contexts of
// all the others alive for the Body.
var outermost = middleware.Compose(func(ctx context.Context, c *Context, _ middleware.Next) error {
	_ = c.respond(func() error { return c.app.stack.Run(ctx, c) })
	return nil
})

// respond calls layers, sends their response or that for their failure, and
// returns the failure.
func (c *Context) respond(layers func() error) error {
	defer c.out.close()
	err := catch(layers)
	if err == nil {
		if err = catch(c.send); err == nil {
			return nil
		}
	}
	if isAbort(err) {
		c.out.cutShort = true
		return err
	}

	c.fail(err)
	c.report(err)
	if err := catch(c.send); err != nil {
		logf(c.root, "web: sending the response from OnError: %v", err)
		c.fail(err)
		_ = c.send() // a string cannot fail
	}
	return err
}

// fail puts the response for err in place of the layers'.
func (c *Context) fail(err error) {
	if status, open := c.out.state(); status != 0 || !open {
		c.out.cutShort = c.out.cutShort || open
		return
	}
	c.keep()
	c.out.forgetBody()
	public := c.public(err)
	c.Status, c.Body, c.implied = public.status(), public.Error(), implied{}
}

// report tells OnError of err, unless it heard on err's way out of a [Wrap].
func (c *Context) report(err error) {
	if repeats(err, c.reported) {
		return
	}
	c.reported = err
	if c.app.OnError != nil {
		c.app.OnError(c, err)
	} else if c.public(err) == nil {
		logf(c.root, "web: serving %s %q: %v", c.root.Method, c.root.URL.Path, err)
	}
}
