package web_test

import (
	"bytes"
	"context"
	"io"
	"math"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
)

// A listBody differs from another only in fields that == cannot compare.
type listBody struct {
	io.Reader
	hooks  [1]func() error
	weight float64
}

func (b listBody) Close() error { return b.hooks[0]() }

func setBody(body func() any) layer {
	return func(ctx context.Context, c *web.Context, next next) error {
		c.Body = body()
		return next(ctx)
	}
}

func TestBodiesThatLookAlikeAreEachClosedOnce(t *testing.T) {
	r := strings.NewReader("")
	var closes [5]int
	hooks := make([]func() error, len(closes))
	for i := range hooks {
		hooks[i] = func() error { closes[i]++; return nil }
	}
	get(newApp(
		setBody(func() any { return funcBody{r, hooks[0]} }),
		setBody(func() any { return funcBody{r, hooks[1]} }),
		setBody(func() any { return funcBody{r, hooks[0]} }), // a copy of the first
		setBody(func() any { return listBody{r, [1]func() error{hooks[2]}, 0} }),
		setBody(func() any { return listBody{r, [1]func() error{hooks[3]}, 0} }),
		setBody(func() any { return listBody{r, [1]func() error{hooks[4]}, math.NaN()} }),
	)).is(t, 200, "")
	assert.Equal(t, [...]int{1, 1, 1, 1, 1}, closes)
}

func TestBodyIsClosedWhateverPanics(t *testing.T) {
	panics := func() error { panic("boom") }
	for name, tc := range map[string]struct {
		inner   layer
		onError func(*web.Context, error)
	}{
		"Close":       {inner: answer(0, funcBody{strings.NewReader(""), panics})},
		"OnError":     {failWith(errSecret), func(*web.Context, error) { panicBoom() }},
		"nil Request": {last(func(_ context.Context, c *web.Context) error { c.Request = nil; return nil }), func(*web.Context, error) {}},
	} {
		body := newBody("")
		app := newApp(setBody(func() any { return body }), tc.inner)
		app.OnError = tc.onError
		serveRecovering(app, httptest.NewRequest(http.MethodGet, "/", nil))
		assert.EqualValues(t, 1, body.closes.Load(), name)
	}
}

func serveRecovering(h http.Handler, r *http.Request) {
	defer func() { _ = recover() }()
	h.ServeHTTP(httptest.NewRecorder(), r)
}

func TestUploadedFilesAreRemoved(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, dir)
	}
	files := func() int {
		entries, _ := os.ReadDir(dir)
		return len(entries)
	}
	scope := future.NewScope(t.Context())
	defer scope.Close()
	timeout := web.Timeout(scope, testTimeout)
	parse := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, r.ParseMultipartForm(0))
			assert.Equal(t, 1, files())
			h.ServeHTTP(w, r)
		})
	}
	cancelCopy := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := cancel.NewToken(r.Context())
			ctx.Cancel(nil)
			parse(h).ServeHTTP(w, r.WithContext(ctx))
		})
	}
	for ending, end := range map[string]func(){"return": func() {}, "panic": panicBoom, "abort": func() { panic(http.ErrAbortHandler) }} {
		ends := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { end() })
		inLayer := last(func(_ context.Context, c *web.Context) error {
			parse(ends).ServeHTTP(nil, c.Request)
			return nil
		})
		for name, h := range map[string]http.Handler{
			"layer":          newApp(inLayer),
			"Handler":        newApp(web.Handler(parse(ends))),
			"Route":          newApp(web.Handler(route(inLayer))),
			"Wrap":           newApp(web.Wrap(func(http.Handler) http.Handler { return parse(ends) })),
			"canceled copy":  newApp(web.Wrap(cancelCopy)),
			"Timeout":        timeout(parse(ends)),
			"before App":     parse(newApp(web.Handler(ends))),
			"before Timeout": parse(timeout(ends)),
		} {
			var upload bytes.Buffer
			form := multipart.NewWriter(&upload)
			part, _ := form.CreateFormFile("f", "f.txt")
			_, _ = io.WriteString(part, "content")
			require.NoError(t, form.Close())
			s := serve(t, http1, h)
			r := s.request(t.Context(), http.MethodPost, "/", &upload)
			r.Header.Set("Content-Type", form.FormDataContentType())
			s.do(r)
			s.Close()
			require.Zero(t, files(), "%s, %s", name, ending)
		}
	}
}

func TestPatternIsKnownAfterAPanic(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/plain", func(http.ResponseWriter, *http.Request) { panicBoom() })
	mux.Handle("/route", web.Route(func(context.Context, *web.Context) error { panic("boom") }))
	app := newApp(web.Handler(mux))
	app.OnError = func(c *web.Context, _ error) { c.Body = c.Request.Pattern }
	for _, path := range []string{"/plain", "/route"} {
		record(app, http.MethodGet, path).is(t, 500, path)
	}
}
