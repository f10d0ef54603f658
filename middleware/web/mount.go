package web

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/middleware"
)

// Handler returns a layer that serves the request with h, which may be an
// [http.ServeMux] or any other router. The layer does not call next, so it ends
// the chain.
//
// An ordinary handler writes directly to the client, and its response ends when it
// returns. If it writes nothing, the status is 200, as in net/http. If h calls a
// [Route] instead, the response goes back through the layers before it is sent.
func Handler(h http.Handler) middleware.Func[*Context] {
	arg.NotNil("web.Handler", "h", h == nil)
	return func(ctx context.Context, c *Context, _ middleware.Next) error {
		return serveStandard(ctx, c, h, nil)
	}
}

// Route returns a handler for use in a router that was passed to [Handler]. The
// handler calls fn with the App's Context. During that call the Context's Request
// is the one from the router, so PathValue works. The response that fn sets, or
// the error that it returns, goes back through the App's layers.
//
// If standard middleware between the Handler and the Route has replaced the
// writer, the response is sent before the Route returns, as it is under [Wrap].
// Outside any App, a Route behaves like an App whose only layer is fn.
func Route(fn func(context.Context, *Context) error) http.Handler {
	arg.NotNil("web.Route", "fn", fn == nil)
	standalone := new(App)
	standalone.Use(func(ctx context.Context, c *Context, _ middleware.Next) error { return fn(ctx, c) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b, ok := r.Context().Value(bridgeKey{}).(*handlerBridge); ok {
			b.callBack(&callback{w: w, r: r, fn: fn, send: !b.isOwnWriter(w)})
		} else {
			standalone.ServeHTTP(w, r)
		}
	})
}

// Wrap returns a layer that runs the standard middleware m. It calls m once, before
// it returns. The handler that it passes to m runs the remaining layers, with the
// writer and the request that m gives it. That request's context must be derived
// from the context of the request that m received.
//
// The response is sent before m's handler returns, so that a compressor sees it.
// The outer layers therefore cannot change it. The same holds for the response to
// an error or a panic: OnError runs inside m's handler, and the outer layers then
// receive the failure as an error. OnError runs again only if an outer layer panics
// or adds another failure.
//
// If m's handler returns while the remaining layers are still running, as
// [http.TimeoutHandler] may, the layer cancels them and waits for them.
func Wrap(m func(http.Handler) http.Handler) middleware.Func[*Context] {
	arg.NotNil("web.Wrap", "m", m == nil)
	h := m(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b, _ := r.Context().Value(bridgeKey{}).(*handlerBridge)
		if b == nil || b.remaining == nil {
			panic("web.Wrap: m passed on a request whose context does not derive from the one it got")
		}
		remaining := func(ctx context.Context, _ *Context) error { return b.remaining(ctx) }
		b.callBack(&callback{w: w, r: r, fn: remaining, send: true})
	}))
	arg.NotNil("web.Wrap", "the handler from m", h == nil)
	return func(ctx context.Context, c *Context, next middleware.Next) error {
		return serveStandard(ctx, c, h, next)
	}
}
