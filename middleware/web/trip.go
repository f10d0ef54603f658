package web

import (
	"context"
	"errors"
	"net/http"
	"sync"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/middleware"
)

// A trip takes a request out of the onion, through standard handlers, and
// perhaps back in. Those handlers may come back twice, late, or on a goroutine
// that they then abandon. So the way back is a middleware.Next, which catches
// all that, and the way back touches the Context only under that Next.
type trip struct {
	out    *output // the standard handlers write here
	begun  int     // out's status at the start
	back   middleware.Next
	onward middleware.Next // Wrap's next

	// These are written under back, and read once it is over.
	rejoined bool
	pattern  string
	inner    *output // where the response went, if it was sent on the way back

	mu  sync.Mutex
	err error // guarded by mu, since back may refuse a call at any time
}

// An arrival is a call from a standard handler back into the onion.
type arrival struct {
	w    http.ResponseWriter
	r    *http.Request
	fn   func(context.Context, *Context) error
	send bool // the response must go to w before the call returns

	admitted bool
}

// tripKey is the context key of the *trip on the way out, and of the *arrival on
// the way back, which thus hides a trip that is used up.
type tripKey struct{}

// travel serves c with h.
func travel(ctx context.Context, c *Context, h http.Handler, onward middleware.Next) (err error) {
	t := &trip{out: c.out, onward: onward}
	t.begun, _ = c.out.state()
	defer func() {
		if t.inner == nil || !t.inner.cutShort {
			return
		}
		// The panic from rejoin has told the standard handlers. Outer layers
		// would rather have the error behind it.
		if p := recover(); p != nil {
			if p != any(http.ErrAbortHandler) {
				panic(p)
			}
			c.out.cutShort, err = true, t.result()
		}
	}()

	var r *http.Request // h's own, since h may run beside the way back
	depart := func(ctx context.Context, c *Context, back middleware.Next) error {
		t.back = back
		r = c.Request.WithContext(context.WithValue(ctx, tripKey{}, t))
		h.ServeHTTP(&t.out.writer, r)
		return nil
	}
	if err := middleware.Compose(depart)(ctx, c, func(ctx context.Context) error { return t.arrive(ctx, c) }); err != nil {
		return err
	}
	c.Request = r.WithContext(ctx)
	return t.end(c)
}

// gave tells whether w is the writer that the standard handlers were given.
func (t *trip) gave(w http.ResponseWriter) bool {
	own, ok := w.(*writer)
	return ok && own == &t.out.writer
}

// rejoin goes back into the onion, from any goroutine.
func (t *trip) rejoin(a *arrival) {
	err := t.back(context.WithValue(a.r.Context(), tripKey{}, a))
	switch {
	case a.admitted && a.send && t.inner.cutShort:
		panic(http.ErrAbortHandler)
	case a.admitted, errors.Is(err, middleware.ErrNextLate):
	case errors.Is(err, middleware.ErrNextTwice):
		t.record(err)
	default: // a done context
		t.record(err)
		if a.send {
			unavailable(a.w) // or the caller would take silence for a 200
		}
	}
}

// arrive runs under back.
func (t *trip) arrive(ctx context.Context, c *Context) error {
	a, _ := ctx.Value(tripKey{}).(*arrival)
	a.admitted, t.rejoined = true, true
	outer := c.Request
	c.Request = a.r.WithContext(ctx)
	defer func() {
		c.keep()
		t.pattern, c.Request, c.out = c.Request.Pattern, outer, t.out
	}()

	layers := func() error { return await.AddCause(ctx, a.fn(ctx, c)) }
	if !a.send {
		t.record(layers())
		return t.result()
	}
	t.inner = newOutput(a.w)
	t.inner.status, t.inner.filtered = t.begun, t.out.filtered || !t.gave(a.w)
	c.out = t.inner
	t.record(c.respond(layers))
	return t.result()
}

// end settles the response once the standard handlers have returned.
func (t *trip) end(c *Context) error {
	err := t.result()
	status, _ := c.out.state()
	if t.rejoined {
		c.Request.Pattern = t.pattern
	}
	switch {
	case t.inner != nil:
		// Standard middleware that swallowed an abort must not make the response
		// look whole, but it may have sent one of its own.
		sent, _ := t.inner.state()
		c.out.cutShort = t.inner.cutShort && (status == sent || status == 0)
		if status == 0 {
			c.out.WriteHeader(http.StatusOK)
		}
		c.out.close()
	case t.rejoined:
	case status != 0:
		c.out.close()
	case err == nil:
		if c.retract(); c.Status == 0 {
			c.Status = http.StatusOK
		}
	}
	return err
}

// record keeps the first error.
func (t *trip) record(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.err == nil {
		t.err = err
	}
}

func (t *trip) result() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.err
}
