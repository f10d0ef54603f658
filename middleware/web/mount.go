package web

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/middleware"
)

// Handler returns a layer that serves the request with h, which may be an
// [http.ServeMux] or any other router. It ends the chain: it does not call next.
//
// A plain handler writes at once, and its response is over when it returns. If
// it writes nothing that is a 200, as in net/http. A [Route] that h calls
// rejoins the onion instead.
func Handler(h http.Handler) middleware.Func[*Context] {
	arg.NotNil("web.Handler", "h", h == nil)
	return func(ctx context.Context, c *Context, _ middleware.Next) error {
		return travel(ctx, c, h, nil)
	}
}

// Route returns a handler for a router that [Handler] has mounted. It calls fn
// with the App's Context, whose Request is the router's meanwhile, so that
// PathValue works. fn's error and its response go out through the layers.
//
// If standard middleware between the two has put its own writer in place, the
// response is sent before the route returns, as under [Wrap]. Outside any App, a
// route serves as an App whose one layer is fn.
func Route(fn func(context.Context, *Context) error) http.Handler {
	arg.NotNil("web.Route", "fn", fn == nil)
	alone := new(App)
	alone.Use(func(ctx context.Context, c *Context, _ middleware.Next) error { return fn(ctx, c) })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if t, ok := r.Context().Value(tripKey{}).(*trip); ok {
			t.rejoin(&arrival{w: w, r: r, fn: fn, send: !t.gave(w)})
		} else {
			alone.ServeHTTP(w, r)
		}
	})
}

// Wrap returns a layer made of standard middleware. It calls m once, now. The
// handler that it gives to m runs the remaining layers, with the writer and the
// request that m passes in. That request's context must derive from the one that
// m was given.
//
// The response is sent before m returns, so that a compressor sees it, and outer
// layers can no longer change it. That includes the response for an error or a
// panic: OnError runs inside m, and the failure then goes outward as an error.
// OnError runs again only if an outer layer panics or adds another failure.
//
// If m returns while the remaining layers still run, as [http.TimeoutHandler]
// may, they are canceled and waited for.
func Wrap(m func(http.Handler) http.Handler) middleware.Func[*Context] {
	arg.NotNil("web.Wrap", "m", m == nil)
	h := m(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t, _ := r.Context().Value(tripKey{}).(*trip)
		if t == nil || t.onward == nil {
			panic("web.Wrap: m passed on a request whose context does not derive from the one it got")
		}
		onward := func(ctx context.Context, _ *Context) error { return t.onward(ctx) }
		t.rejoin(&arrival{w: w, r: r, fn: onward, send: true})
	}))
	arg.NotNil("web.Wrap", "the handler from m", h == nil)
	return func(ctx context.Context, c *Context, next middleware.Next) error {
		return travel(ctx, c, h, next)
	}
}
