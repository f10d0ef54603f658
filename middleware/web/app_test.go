package web_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

const internal = "Internal Server Error"

func TestNoStatusAndNoBodyIs404(t *testing.T) {
	get(new(web.App)).is(t, 404, "Not Found")
	get(newApp(answer(0, nil))).is(t, 404, "Not Found")
	get(newApp(answer(202, nil))).is(t, 202, "")
	get(newApp(answer(0, ""))).is(t, 200, "")
	get(newApp(answer(404, "mine"))).is(t, 404, "mine")
}

func TestOuterLayerCanStillChangeTheResponse(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		got := serve(t, p, newApp(after(func(c *web.Context, err error) error {
			assert.False(t, c.Sent())
			c.Header().Set("X-Outer", "yes")
			c.Status, c.Body = 201, fmt.Sprint(c.Body, " and outer")
			return err
		}), answer(0, "inner"))).get("/").is(t, 201, "inner and outer")
		assert.Equal(t, "yes", got.header.Get("X-Outer"))
	})
}

func TestStatusAfterNextIsWhatIsSent(t *testing.T) {
	for want, inner := range map[int]layer{
		404: answer(0, nil),
		200: answer(0, "body"),
		201: answer(201, nil),
		500: failWith(errSecret),
		418: failWith(fmt.Errorf("wrapped: %w", &web.Error{Status: 418})),
		410: web.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusGone) })),
		202: middleware.Compose(web.Wrap(compress), answer(202, "body")),
	} {
		var seen []int
		note := after(func(c *web.Context, err error) error {
			seen = append(seen, c.Status)
			return err
		})
		app := newApp(note, middleware.Compose(note, note, inner))
		collectErrors(app)
		assert.Equal(t, want, get(app).status)
		assert.Equal(t, []int{want, want, want}, seen)
	}
}

func TestStatusDuringAPanicIs500(t *testing.T) {
	get(newApp(func(ctx context.Context, c *web.Context, next next) error {
		defer func() { c.Body = fmt.Sprint(recover(), " gave ", c.Status) }()
		return next(ctx)
	}, last(func(context.Context, *web.Context) error { panic("boom") }))).is(t, 500, "boom gave 500")
}

func TestOnlyAnImplied404IsReplacedByALaterBody(t *testing.T) {
	fallback := after(func(c *web.Context, _ error) error {
		c.Body = "fallback"
		return nil
	})
	pass := after(func(_ *web.Context, err error) error { return err })
	get(newApp(fallback)).is(t, 200, "fallback")
	get(newApp(pass, fallback, middleware.Compose(pass, pass))).is(t, 200, "fallback")
	get(newApp(fallback, pass, answer(404, nil))).is(t, 404, "fallback")
	get(newApp(pass, fallback, failWith(&web.Error{Status: 404}))).is(t, 404, "fallback")
	get(newApp(pass, fallback, failWith(errSecret))).is(t, 500, "fallback")
}

func TestStatusImpliedByAnEarlierAttemptDoesNotReachTheNext(t *testing.T) {
	for _, attempt := range []layer{answer(0, nil), failWith(errSecret)} {
		try := func(ctx context.Context, c *web.Context, next next) error {
			_ = middleware.Compose(attempt)(ctx, c, nil)
			return next(ctx)
		}
		get(newApp(try, last(func(_ context.Context, c *web.Context) error {
			c.Body = "second"
			return nil
		}))).is(t, 200, "second")
		get(newApp(try, answer(404, "mine"))).is(t, 404, "mine")
	}
}

func TestRequestContextFollowsNext(t *testing.T) {
	type key struct{}
	var seen []any
	tag := func(name string) layer {
		return func(ctx context.Context, c *web.Context, next next) error {
			seen = append(seen, c.Request.Context().Value(key{}))
			err := next(context.WithValue(ctx, key{}, name))
			seen = append(seen, c.Request.Context().Value(key{}))
			return err
		}
	}
	get(newApp(tag("a"), middleware.Compose(tag("b"), tag("c")), tag("d")))
	assert.Equal(t, []any{nil, "a", "b", "c", "c", "b", "a", nil}, seen)
}

func TestOnlyAnErrorsTextReachesTheClient(t *testing.T) {
	panics := func(v any) layer { return last(func(context.Context, *web.Context) error { panic(v) }) }
	for name, tc := range map[string]struct {
		inner  layer
		status int
		body   string
	}{
		"plain":           {failWith(errSecret), 500, internal},
		"public":          {failWith(&web.Error{Status: 400, Message: "<b>bad</b>"}), 400, "<b>bad</b>"},
		"wrapped":         {failWith(fmt.Errorf("%w: %w", errSecret, &web.Error{Status: 403})), 403, "Forbidden"},
		"no status":       {failWith(&web.Error{Message: "oops"}), 500, "oops"},
		"1xx":             {failWith(&web.Error{Status: 103}), 500, internal},
		"nil pointer":     {failWith((*web.Error)(nil)), 500, internal},
		"inner deadline":  {failWith(context.DeadlineExceeded), 500, internal},
		"panic":           {panics(errSecret), 500, internal},
		"panic of Error":  {panics(&web.Error{Status: 400}), 500, internal},
		"invalid status":  {answer(42, "body"), 500, internal},
		"not JSON":        {answer(0, func() {}), 500, internal},
		"failing reader":  {answer(0, iotest.ErrReader(errSecret)), 500, internal},
		"panicked reader": {answer(0, readerFunc(nil)), 500, internal},
	} {
		t.Run(name, func(t *testing.T) {
			app := newApp(tc.inner)
			reported := collectErrors(app)
			got := get(app).is(t, tc.status, tc.body)
			assert.Equal(t, "text/plain; charset=utf-8", got.header.Get("Content-Type"))
			assert.Equal(t, "nosniff", got.header.Get("X-Content-Type-Options"))
			assert.Len(t, reported, 1)
		})
	}
}

func panicBoom() { panic("boom") }

func TestPanicReachesOnErrorWithItsStack(t *testing.T) {
	app := newApp(last(func(context.Context, *web.Context) error {
		panicBoom()
		return nil
	}))
	reported := collectErrors(app)
	get(app)
	var p *future.PanicError
	require.ErrorAs(t, receive(t, reported), &p)
	assert.Equal(t, "boom", p.Value)
	assert.Contains(t, string(p.Stack), "panicBoom")
}

func TestOnErrorCanChangeTheResponse(t *testing.T) {
	app := newApp(last(func(_ context.Context, c *web.Context) error {
		for _, name := range []string{"Content-Type", "Content-Encoding", "ETag", "Cache-Control", "Retry-After"} {
			c.Header().Set(name, "1")
		}
		c.Body = "half done"
		return &web.Error{Status: 429, Message: "slow down"}
	}))
	app.OnError = func(c *web.Context, _ error) { c.Body = map[string]any{"status": c.Status, "error": c.Body} }
	got := get(app).is(t, 429, `{"error":"slow down","status":429}`)
	assert.Equal(t, http.Header{
		"Content-Type": {"application/json"}, "Content-Length": {"34"}, "X-Content-Type-Options": {"nosniff"},
		"Retry-After": {"1"},
	}, got.header)
}

func TestBadResponseFromOnErrorIsLoggedAnd500(t *testing.T) {
	app := newApp(failWith(&web.Error{Status: 400}))
	app.OnError = func(c *web.Context, _ error) { c.Body = make(chan int) }
	s := serve(t, http1, app)
	s.get("/").is(t, 500, internal)
	assert.Contains(t, s.log.String(), "chan int")
}

func TestWithoutOnErrorOnlyAPlain500IsLogged(t *testing.T) {
	s := serve(t, http1, newApp(failWith(errSecret)))
	s.get("/a%0Ab").is(t, 500, internal)
	assert.Equal(t, `web: serving GET "/a\nb": the password is hunter2`+"\n", s.log.String())

	s = serve(t, http1, newApp(failWith(&web.Error{Status: 400})))
	s.get("/").is(t, 400, "Bad Request")
	assert.Empty(t, s.log.String())
}

func TestFailureAfterTheResponseBeganAbortsIt(t *testing.T) {
	byHand := func(fail func() error) layer {
		return last(func(_ context.Context, c *web.Context) error {
			_, _ = io.WriteString(c.Writer(), "half")
			assert.NoError(t, http.NewResponseController(c.Writer()).Flush())
			return fail()
		})
	}
	for name, inner := range map[string]layer{
		"error": byHand(func() error { return errSecret }),
		"panic": byHand(func() error { panic(errSecret) }),
		"reader": last(func(_ context.Context, c *web.Context) error {
			c.Body = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errSecret))
			return nil
		}),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				app := newApp(inner)
				reported := collectErrors(app)
				s := serve(t, p, app)
				s.get("/").isAborted(t)
				require.ErrorIs(t, receive(t, reported), errSecret)
				assert.Empty(t, s.log.String())
			})
		})
	}
}

func TestAbortHandlerPanicPassesUnreported(t *testing.T) {
	app := newApp(last(func(context.Context, *web.Context) error { panic(http.ErrAbortHandler) }))
	reported := collectErrors(app)
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { get(app) })
	assert.Empty(t, reported)
}

func TestWriterStreamsByHandAndThenGivesErrSent(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		kept, over := make(chan *web.Context, 1), make(chan struct{})
		app := newApp(last(func(_ context.Context, c *web.Context) error {
			c.Writer().WriteHeader(http.StatusEarlyHints)
			assert.False(t, c.Sent())
			c.Header().Set("Trailer", "Sum")
			_, err := io.WriteString(c.Writer(), "by hand")
			assert.True(t, c.Sent())
			c.Status, c.Body = 400, "ignored"
			c.Header().Set("Sum", "7")
			kept <- c
			return err
		}))
		got := serve(t, p, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer close(over)
			app.ServeHTTP(w, r)
		})).get("/").is(t, 200, "by hand")
		assert.Equal(t, "7", got.trailer.Get("Sum"))

		receive(t, over)
		c := receive(t, kept)
		assertUnusable(t, c.Writer())
		assert.True(t, c.Sent())
	})
}

// assertUnusable checks that every method of w refuses to work.
func assertUnusable(t *testing.T, w http.ResponseWriter) {
	t.Helper()
	w.Header().Set("X-Late", "yes")
	w.WriteHeader(http.StatusTeapot)
	rc := http.NewResponseController(w)
	_, writeErr := w.Write([]byte("late"))
	_, stringErr := io.WriteString(w, "late")
	_, _, hijackErr := rc.Hijack()
	for i, err := range []error{
		writeErr, stringErr, hijackErr, rc.Flush(), rc.EnableFullDuplex(),
		rc.SetReadDeadline(time.Now()), rc.SetWriteDeadline(time.Now()),
	} {
		assert.Same(t, web.ErrSent, err, i)
	}
}

func TestAppWaitsForAWriteThatALayerLeftRunning(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		w := &slowWriter{ResponseWriter: httptest.NewRecorder(), entered: make(chan struct{})}
		newApp(last(func(_ context.Context, c *web.Context) error {
			go io.WriteString(c.Writer(), "background") //nolint:errcheck // The test looks at w.
			<-w.entered
			return nil
		})).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		assert.True(t, w.done)
	})
}

// A slowWriter takes a minute for its only write, and does not support deadlines.
type slowWriter struct {
	http.ResponseWriter
	entered chan struct{}
	done    bool
}

func (w *slowWriter) Write(p []byte) (int, error) {
	close(w.entered)
	time.Sleep(time.Minute)
	w.done = true
	return len(p), nil
}

func TestUseWhileServing(t *testing.T) {
	app := new(web.App)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			app.Use(after(func(c *web.Context, err error) error {
				n, _ := c.Body.(int)
				c.Body = n + 1
				return err
			}))
			assert.Equal(t, 200, get(app).status)
		})
	}
	wg.Wait()
	get(app).is(t, 200, "20")
}

func TestDoneRequestRunsNoLayer(t *testing.T) {
	ctx := cancel.NewToken(t.Context())
	ctx.Cancel(errSecret)
	app := newApp(answer(0, "never"))
	reported := collectErrors(app)
	w := httptest.NewRecorder()
	app.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	assert.Equal(t, 503, w.Code)
	err := receive(t, reported)
	require.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, errSecret)
}

func TestCanceledAnywhereTheAppAnswersAndCloses(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var body *countedBody
		logged := 0
		app := newApp(
			after(func(c *web.Context, err error) error {
				logged = c.Status
				return err
			}),
			web.Wrap(func(h http.Handler) http.Handler { return h }),
			web.Handler(web.Route(func(ctx context.Context, c *web.Context) error {
				body = newBody("whole")
				c.Body = body
				return cancel.Sleep(ctx, time.Second)
			})),
		)
		reported := collectErrors(app)
		w := httptest.NewRecorder()
		app.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		if len(reported) == 0 {
			assert.Equal(t, "200 whole", fmt.Sprint(w.Code, " ", w.Body))
		} else {
			assert.Equal(t, 503, w.Code)
			assert.True(t, errors.Is(<-reported, context.Canceled) && len(reported) == 0)
		}
		assert.Contains(t, []int{0, w.Code}, logged)
		if body != nil {
			assert.EqualValues(t, 1, body.closes.Load())
		}
	})
}

func TestMistakesPanicAtTheCall(t *testing.T) {
	s := future.NewScope(t.Context())
	defer s.Close()
	for want, fn := range map[string]func(){
		"web.App.Use: a middleware is nil":        func() { newApp(nil) },
		"web.Handler: h is nil":                   func() { web.Handler(nil) },
		"web.Route: fn is nil":                    func() { web.Route(nil) },
		"web.Wrap: m is nil":                      func() { web.Wrap(nil) },
		"web.Wrap: the handler from m is nil":     func() { web.Wrap(func(http.Handler) http.Handler { return nil }) },
		"web.Timeout: s is nil":                   func() { web.Timeout(nil, 1) },
		"web.Timeout: d must be positive, not 0s": func() { web.Timeout(s, 0) },
		"web.TimeoutWith: late is nil":            func() { web.TimeoutWith(s, 1, nil) },
		"web.TimeoutWith: s is nil":               func() { web.TimeoutWith(nil, 1, http.NotFoundHandler()) },
		"web.Timeout: the handler is nil":         func() { web.Timeout(s, 1)(nil) },
	} {
		assert.PanicsWithValue(t, want, fn)
	}
}
