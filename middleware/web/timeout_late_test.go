package web_test

import (
	"bufio"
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

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

// overrunning returns a handler under TimeoutWith that calls h, uses up its time,
// and keeps running until the test ends.
func overrunning(t *testing.T, late, h http.HandlerFunc) http.Handler {
	scope := future.NewScope(context.Background())
	t.Cleanup(func() { assert.NoError(t, scope.Close()) })
	return web.TimeoutWith(scope, time.Hour, late)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h(w, r)
		scope.Cancel(nil)
		<-t.Context().Done()
	}))
}

func silent(http.ResponseWriter, *http.Request) {}

func TestLateResponseReplacesThe503(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		kept := make(chan http.ResponseWriter, 1)
		got := serve(t, p, overrunning(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "Sum")
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusGatewayTimeout)
			w.Header().Set("X-After", "yes")
			_, _ = io.WriteString(w, "sorry")
			assert.NoError(t, http.NewResponseController(w).Flush())
			w.Header().Set("Sum", "7")
			kept <- w
		}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Inner", "yes")
		})).get("/").is(t, 504, "sorry")
		assert.Empty(t, got.header.Get("X-Inner")+got.header.Get("X-After"))
		assert.Equal(t, "7", got.trailer.Get("Sum"))
		assertUnusable(t, receive(t, kept))

		serve(t, p, overrunning(t, newApp(answer(0, "cached")).ServeHTTP, silent)).get("/").is(t, 200, "cached")
		serve(t, p, overrunning(t, newApp(answer(204, nil)).ServeHTTP, silent)).get("/").is(t, 204, "")
	})
}

func TestLateHandlerThatWritesNothingGivesThe503(t *testing.T) {
	got := get(overrunning(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		setOldHeaders(w.Header())
	}, silent)).is(t, 503, unavailable)
	assert.Equal(t, "1", got.header.Get("Retry-After"))
	assert.Empty(t, oldHeadersIn(got.header))
}

func TestPanicOfTheLateHandlerReachesTheServer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, overrunning(t, func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			panicBoom()
		}, silent))
		s.get("/").isAborted(t)
		assert.Eventually(t, func() bool { return strings.Contains(s.log.String(), "panicBoom") }, testTimeout, time.Millisecond)
	})
}

func TestLateHandlerReadsItsOwnCopyOfTheRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serve(t, p, overrunning(t, func(w http.ResponseWriter, r *http.Request) {
			_, err := io.ReadAll(r.Body)
			fmt.Fprintln(w, r.URL.Path, r.Header.Get("X-Id"), r.Context().Err(), err)
		}, func(_ http.ResponseWriter, r *http.Request) {
			r.URL.Path = "/changed"
			r.Header.Set("X-Id", "changed")
		}))
		for _, body := range []io.Reader{strings.NewReader("upload"), nil} {
			r := s.request(t.Context(), http.MethodPost, "/path", body)
			r.Header.Set("X-Id", "7")
			s.do(r).is(t, 200, "/path 7 <nil> web: response already sent\n")
		}
	})
}

func TestLateHandlerIsNotUsedOnceTheResponseHasBegun(t *testing.T) {
	never := func(http.ResponseWriter, *http.Request) { t.Error("late ran") }
	begins := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusCreated) }
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() { get(overrunning(t, never, begins)) })

	scope := future.NewScope(t.Context())
	defer scope.Close()
	get(web.TimeoutWith(scope, time.Hour, http.HandlerFunc(never))(http.HandlerFunc(begins))).is(t, 201, "")
}

func TestLateResponseIsCompleteAtTheDeadlineDespiteAStalledUpload(t *testing.T) {
	late := route(last(func(_ context.Context, c *web.Context) error {
		c.Header().Set("Connection", "keep-alive")
		_, _ = io.ReadAll(c.Request.Body)
		c.Status, c.Body = 504, newBody(strings.Repeat("sorry", 2000))
		return nil
	}))
	for kind, request := range stalledUploads {
		t.Run(kind, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				scope := future.NewScope(ctx)
				defer scope.Close()
				timeout := web.TimeoutWith(scope, time.Second, late)
				stuck := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					_, _ = io.ReadAll(r.Body)
					time.Sleep(time.Minute)
				})
				for _, h := range []http.Handler{timeout(stuck), newApp(web.Wrap(timeout), web.Handler(stuck))} {
					start := time.Now()
					conn, stop := sendInMemory(ctx, t, h, request)
					status, closes := readReply(t, bufio.NewReader(conn))
					assert.Equal(t, time.Second, time.Since(start))
					assert.Equal(t, 504, status)
					assert.True(t, closes)
					stop()
				}
			})
		})
	}
}

func TestCanceledAnywhereOneOfTheTwoHandlersAnswers(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		scope := future.NewScope(t.Context())
		w := httptest.NewRecorder()
		h := web.TimeoutWith(scope, time.Second, http.HandlerFunc(refuse))(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			time.Sleep(time.Millisecond)
		}))
		h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		assert.Contains(t, []int{200, 401}, w.Code)
		require.NoError(t, scope.Shutdown(t.Context()))
	})
}
