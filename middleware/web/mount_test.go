package web_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

func route(l layer) http.Handler {
	return web.Route(func(ctx context.Context, c *web.Context) error { return l(ctx, c, nil) })
}

func TestRouteReturnsThroughTheLayers(t *testing.T) {
	var outer *web.Context
	mux := http.NewServeMux()
	mux.Handle("GET /items/{id}", web.Route(func(_ context.Context, c *web.Context) error {
		assert.Same(t, outer, c)
		c.Body = c.Request.URL.Path + " is " + c.Request.PathValue("id")
		return nil
	}))
	mux.Handle("/fail", route(failWith(&web.Error{Status: 409})))
	mux.Handle("/nothing", route(answer(0, nil)))
	var logged string
	app := newApp(func(ctx context.Context, c *web.Context, next next) error {
		outer = c
		err := next(ctx)
		logged = fmt.Sprintf("%s|%s|%d|%v|%v", c.Request.URL.Path, c.Request.Pattern, c.Status, c.Sent(), err)
		return err
	}, web.Handler(http.StripPrefix("/v1", mux)), answer(0, "never"))

	record(app, "GET", "/v1/items/7").is(t, 200, "/items/7 is 7")
	assert.Equal(t, "/v1/items/7|GET /items/{id}|200|false|<nil>", logged)
	record(app, "GET", "/v1/fail").is(t, 409, "Conflict")
	assert.Equal(t, "/v1/fail|/fail|409|false|Conflict", logged)
	record(app, "GET", "/v1/nothing").is(t, 404, "Not Found")
	record(app, "PUT", "/v1/items/7").is(t, 405, "Method Not Allowed\n")
	assert.Equal(t, "/v1/items/7||405|true|<nil>", logged)
}

func TestPlainHandlerWritesAtOnce(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/plain", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "plain") })
	mux.HandleFunc("/silent", func(http.ResponseWriter, *http.Request) {})
	record(newApp(web.Handler(mux)), "GET", "/silent").is(t, 200, "")

	app := newApp(after(func(c *web.Context, _ error) error {
		assert.True(t, c.Sent())
		assert.Equal(t, "/plain", c.Request.Pattern)
		_, err := io.WriteString(c.Writer(), " and more")
		return err
	}), web.Handler(mux))
	reported := collectErrors(app)
	record(app, "GET", "/plain").is(t, 200, "plain") // whole, so not aborted
	assert.Same(t, web.ErrSent, receive(t, reported))
}

func TestPanicOfAMountedHandlerReachesOnError(t *testing.T) {
	panics := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(errSecret) })
	for _, inner := range []layer{
		web.Handler(panics),
		web.Handler(web.Route(func(context.Context, *web.Context) error { panic(errSecret) })),
		web.Wrap(func(http.Handler) http.Handler { return panics }),
	} {
		app := newApp(inner)
		reported := collectErrors(app)
		get(app).is(t, 500, internal)
		assert.ErrorIs(t, receive(t, reported), errSecret)
	}
}

func TestRouteOutsideAHandlerServesAlone(t *testing.T) {
	alone := route(answer(201, "alone"))
	get(alone).is(t, 201, "alone")
	direct := last(func(_ context.Context, c *web.Context) error {
		alone.ServeHTTP(c.Writer(), c.Request)
		return nil
	})
	get(newApp(web.Handler(route(direct)))).is(t, 201, "alone")
	get(newApp(web.Handler(newApp(direct)))).is(t, 201, "alone")
}

func TestCompressorSeesEveryResponse(t *testing.T) {
	long := strings.Repeat("squeeze ", 2000)
	for name, mount := range map[string]func(layer) layer{
		"Wrap": func(l layer) layer { return middleware.Compose(web.Wrap(compress), l) },
		"nested": func(l layer) layer {
			return middleware.Compose(web.Wrap(compress), web.Wrap(http.AllowQuerySemicolons), web.Handler(route(l)))
		},
		"Route": func(l layer) layer { return web.Handler(compress(route(l))) },
		"App":   func(l layer) layer { return web.Handler(compress(newApp(l))) },
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				ask := func(l layer) reply { return serve(t, p, newApp(mount(l))).get("/") }
				ask(answer(201, long)).is(t, 201, long)
				ask(answer(0, nil)).is(t, 404, "Not Found")
				ask(failWith(errSecret)).is(t, 500, internal)
				ask(last(func(context.Context, *web.Context) error { panic("boom") })).is(t, 500, internal)
			})
		})
	}
}

type uncomparableError []string

func (uncomparableError) Error() string { return "uncomparable" }

func TestErrorUnderWrapGoesOutwardAndIsReportedOnce(t *testing.T) {
	for _, want := range []error{errSecret, uncomparableError{"a"}} {
		app := newApp(after(func(c *web.Context, err error) error {
			assert.Equal(t, want, err)
			assert.True(t, c.Sent())
			return err
		}), web.Wrap(compress), web.Wrap(http.AllowQuerySemicolons), failWith(want))
		reported := collectErrors(app)
		serve(t, http1, app).get("/").is(t, 500, internal)
		assert.Len(t, reported, 1)
	}
}

func TestResponseFailingUnderWrapIsAborted(t *testing.T) {
	swallow := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() { assert.Equal(t, http.ErrAbortHandler, recover()) }()
			h.ServeHTTP(w, r)
		})
	}
	for _, m := range []func(http.Handler) http.Handler{compress, swallow} {
		var outer error
		app := newApp(after(func(_ *web.Context, err error) error {
			outer = err
			return nil
		}), web.Wrap(m), last(func(_ context.Context, c *web.Context) error {
			_, _ = io.WriteString(c.Writer(), "half")
			return errSecret
		}))
		reported := collectErrors(app)
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() { get(app) })
		assert.Same(t, errSecret, outer)
		assert.Len(t, reported, 1)
	}
}

func TestWrapBuildsOnceAndPassesTheRequestIn(t *testing.T) {
	type key struct{}
	built := 0
	app := newApp(web.Wrap(func(h http.Handler) http.Handler {
		built++
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/denied":
				http.Error(w, "no", http.StatusForbidden)
			case "/silent":
			case "/detached":
				h.ServeHTTP(w, r.WithContext(context.Background()))
			default:
				http.StripPrefix("/v1", h).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, "v")))
			}
		})
	}), last(func(ctx context.Context, c *web.Context) error {
		c.Body = fmt.Sprint(c.Request.URL.Path, ctx.Value(key{}))
		return nil
	}))
	reported := collectErrors(app)
	record(app, "GET", "/v1/x").is(t, 200, "/xv")
	record(app, "GET", "/denied").is(t, 403, "no\n")
	record(app, "GET", "/silent").is(t, 200, "")
	record(app, "GET", "/detached").is(t, 500, internal)
	require.ErrorContains(t, receive(t, reported), "web.Wrap: m passed on a request whose context does not derive")
	assert.Equal(t, 1, built)
}

func TestResponseThatWrappedMiddlewareDropsIsNotSentAgain(t *testing.T) {
	drop := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { h.ServeHTTP(httptest.NewRecorder(), r) })
	}
	get(newApp(web.Wrap(drop), answer(201, "dropped"))).is(t, 200, "")
}

func TestWrapAddsNothingToAResponseBegunFurtherOut(t *testing.T) {
	get(newApp(func(ctx context.Context, c *web.Context, next next) error {
		_, _ = io.WriteString(c.Writer(), "by hand")
		return next(ctx)
	}, web.Wrap(http.AllowQuerySemicolons))).is(t, 200, "by hand")
}

func TestWrappedHandlerCalledTwiceOrLateRunsOnce(t *testing.T) {
	var again func()
	runs := 0
	app := newApp(web.Wrap(func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			again = func() { h.ServeHTTP(w, r) }
			again()
			again()
		})
	}), last(func(_ context.Context, c *web.Context) error {
		runs++
		c.Body = "once"
		return nil
	}))
	reported := collectErrors(app)
	get(app).is(t, 200, "once")
	again()
	assert.Equal(t, 1, runs)
	assert.Same(t, middleware.ErrNextTwice, receive(t, reported))
}

func TestWrappedHandlerUnderADoneContextIsNoSuccess(t *testing.T) {
	app := newApp(web.Wrap(func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := cancel.NewToken(r.Context())
			ctx.Cancel(errSecret)
			compress(h).ServeHTTP(w, r.WithContext(ctx))
		})
	}), answer(0, "never"))
	reported := collectErrors(app)
	serve(t, http1, app).get("/").is(t, 503, unavailable)
	assert.ErrorIs(t, receive(t, reported), errSecret)
}

func TestLayersThatATimeoutLeftAreWaitedFor(t *testing.T) {
	for name, mount := range map[string]func(*future.Scope, layer) layer{
		"TimeoutHandler": func(_ *future.Scope, l layer) layer {
			m := func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Second, unavailable) }
			return middleware.Compose(web.Wrap(m), l)
		},
		"Wrap": func(s *future.Scope, l layer) layer {
			return middleware.Compose(web.Wrap(web.Timeout(s, time.Second)), l)
		},
		"Route": func(s *future.Scope, l layer) layer { return web.Handler(web.Timeout(s, time.Second)(route(l))) },
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				s := future.NewScope(ctx)
				defer s.Close()
				body, logged := newBody("late"), 0
				app := newApp(after(func(c *web.Context, err error) error {
					logged = c.Status
					return err
				}), mount(s, last(func(_ context.Context, c *web.Context) error {
					time.Sleep(time.Minute)
					c.Header().Set("X-Late", "yes")
					c.Body = body
					_, err := io.WriteString(c.Writer(), "late")
					return err
				})))
				reported := collectErrors(app)
				w := httptest.NewRecorder()
				app.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
				assert.Equal(t, "503 "+unavailable, fmt.Sprint(w.Code, " ", w.Body))
				assert.Empty(t, w.Header().Get("X-Late"))
				assert.Equal(t, 503, logged)
				assert.EqualValues(t, 1, body.closes.Load())
				assert.Len(t, reported, 1)
			})
		})
	}
}

// The race detector checks that the App leaves the header alone in the meantime.
func TestMiddlewareCanAnswerWhileARouteThatItAbandonedRuns(t *testing.T) {
	started := make(chan struct{})
	slow := web.Route(func(context.Context, *web.Context) error {
		close(started)
		return nil
	})
	get(newApp(web.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		go slow.ServeHTTP(w, r)
		<-started
		http.Error(w, "gave up", http.StatusGatewayTimeout)
	})))).is(t, 504, "gave up\n")
}
