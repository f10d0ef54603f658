package web_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/middleware/web"
)

func TestFailureAddedOutsideAWrapIsReportedToo(t *testing.T) {
	errRollback := errors.New("rollback failed")
	reports := func(outer func(error) error) <-chan error {
		app := newApp(
			after(func(_ *web.Context, err error) error { return outer(err) }),
			web.Wrap(http.AllowQuerySemicolons),
			failWith(errSecret),
		)
		reported := collectErrors(app)
		get(app).is(t, 500, internal)
		require.Same(t, errSecret, receive(t, reported))
		return reported
	}

	assert.Empty(t, reports(func(err error) error { return fmt.Errorf("outer: %w", errors.Join(err, nil)) }))

	reported := reports(func(err error) error { return errors.Join(err, errRollback) })
	if assert.Len(t, reported, 1) {
		require.ErrorIs(t, <-reported, errRollback)
	}

	reported = reports(func(err error) error { panic(err) })
	require.Len(t, reported, 1)
	assert.ErrorAs(t, <-reported, new(*future.PanicError))
}

// A singleUseWriter fails every write after the first, while the client is connected.
type singleUseWriter struct {
	http.ResponseWriter
	used bool
}

func (w *singleUseWriter) Write(p []byte) (int, error) {
	if w.used {
		return 0, errSecret
	}
	w.used = true
	return w.ResponseWriter.Write(p)
}

func TestBodyThatCouldNotAllBeWrittenDoesNotLookComplete(t *testing.T) {
	limit := func(h http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { h.ServeHTTP(&singleUseWriter{ResponseWriter: w}, r) })
	}
	halves := last(func(_ context.Context, c *web.Context) error {
		c.Body = io.MultiReader(strings.NewReader("one"), strings.NewReader("two"))
		return nil
	})
	stale := last(func(_ context.Context, c *web.Context) error {
		c.Header().Set("Content-Length", "3")
		return halves(c.Request.Context(), c, nil)
	})
	for name, h := range map[string]http.Handler{
		"outside":      limit(newApp(halves)),
		"wrapped":      newApp(web.Wrap(limit), halves),
		"stale length": newApp(stale),
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) { serve(t, p, h).get("/").isAborted(t) })
		})
	}
}

func TestTimeoutInsideAnAppAnswersButWaits(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		scope := future.NewScope(t.Context())
		defer scope.Close()
		release, unwound := make(chan struct{}), make(chan int, 1)
		s := serve(t, p, newApp(
			after(func(c *web.Context, err error) error {
				unwound <- c.Status
				return err
			}),
			web.Wrap(web.Timeout(scope, testTimeout)),
			last(func(_ context.Context, c *web.Context) error {
				scope.Cancel(nil) // ends the handler's time
				<-release
				c.Body = "late"
				return nil
			}),
		))
		resp, err := s.Client().Do(s.request(t.Context(), http.MethodGet, "/", nil))
		assert.Empty(t, unwound)
		close(release)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		assert.Equal(t, "503 Service Unavailable", fmt.Sprint(resp.StatusCode, " ", string(body)))
		assert.Equal(t, 503, receive(t, unwound))
	})
}

func TestAnyErrorValueIsAnsweredAndReportedOnce(t *testing.T) {
	scope := future.NewScope(t.Context())
	defer scope.Close()
	unusual := errtest.Unusual()
	unusual["nil PanicError"] = (*future.PanicError)(nil)
	for name, odd := range unusual {
		t.Run(name, func(t *testing.T) {
			panics := last(func(context.Context, *web.Context) error { panic(odd) })
			wrapsError := after(func(_ *web.Context, err error) error { return fmt.Errorf("outer: %w", err) })
			for _, inner := range []layer{failWith(odd), panics} {
				for _, app := range []*web.App{newApp(inner), newApp(wrapsError, web.Wrap(http.AllowQuerySemicolons), inner)} {
					reported := collectErrors(app)
					get(app).is(t, 500, internal)
					assert.Len(t, reported, 1)
				}
			}

			app := newApp(failWith(errors.Join(odd, &web.Error{Status: 400})))
			if name != "nil PanicError" {
				get(app).is(t, 400, "Bad Request")
			}

			ctx := cancel.NewToken(t.Context())
			ctx.Cancel(odd)
			for _, h := range []http.Handler{app, web.Timeout(scope, testTimeout)(app)} {
				collectErrors(app)
				w := httptest.NewRecorder()
				h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
				assert.Contains(t, []int{500, 503}, w.Code)
			}

			defer func() { assert.IsType(t, new(future.PanicError), recover()) }()
			serveWithTimeout(t.Context(), scope, func(http.ResponseWriter, *http.Request) { panic(odd) })
		})
	}
}
