package web_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/middleware/web"
	"github.com/belay/belay/testutil"
)

// serveWithTimeout serves one request under a Timeout of one second. It returns the
// status and the body, or "aborted".
func serveWithTimeout(ctx context.Context, s *future.Scope, h http.HandlerFunc) (result string) {
	defer func() {
		if p := recover(); p == any(http.ErrAbortHandler) {
			result = "aborted"
		} else if p != nil {
			panic(p)
		}
	}()
	w := httptest.NewRecorder()
	web.Timeout(s, time.Second)(h).ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return fmt.Sprint(w.Code, " ", w.Body)
}

func TestClientIsAnsweredAtTheDeadlineAndTheScopeWaits(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		l, dial := testutil.NewListener()
		scope := future.NewScope(ctx)
		start := time.Now()
		srv := &http.Server{ReadHeaderTimeout: time.Hour}
		srv.Handler = web.Timeout(scope, time.Second)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			deadline, _ := r.Context().Deadline()
			assert.Equal(t, time.Second, deadline.Sub(start))
			time.Sleep(time.Minute)
			assert.Equal(t, context.DeadlineExceeded, r.Context().Err())
		}))
		go srv.Serve(l) //nolint:errcheck // It ends with ErrServerClosed.
		client := &http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		}}

		resp, err := client.Get("http://memory.test/")
		require.NoError(t, err)
		body, _ := io.ReadAll(resp.Body)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, unavailable, string(body))
		assert.Equal(t, time.Second, time.Since(start))
		require.NoError(t, srv.Shutdown(ctx))
		require.NoError(t, scope.Shutdown(ctx))
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestRefusedHandlerIsNotStarted(t *testing.T) {
	never := func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") }
	done := cancel.NewToken(t.Context())
	done.Cancel(nil)

	s := future.NewScope(t.Context())
	assert.Equal(t, "503 "+unavailable, serveWithTimeout(done, s, never))
	require.NoError(t, s.Close())
	assert.Equal(t, "503 "+unavailable, serveWithTimeout(t.Context(), s, never))
}

func TestScopeShutdownLetsAHandlerFinishAndCloseCancelsIt(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		assert.Equal(t, "200 done", serveWithTimeout(ctx, s, func(w http.ResponseWriter, r *http.Request) {
			go s.Shutdown(ctx) //nolint:errcheck // No task fails.
			assert.NoError(t, cancel.Sleep(r.Context(), time.Millisecond))
			assert.Equal(t, "503 "+unavailable, serveWithTimeout(ctx, s, http.NotFound), "a scope that is shutting down refuses")
			_, _ = io.WriteString(w, "done")
		}))

		s2 := future.NewScope(ctx)
		assert.Equal(t, "503 "+unavailable, serveWithTimeout(ctx, s2, func(_ http.ResponseWriter, r *http.Request) {
			go s2.Close()
			assert.ErrorIs(t, cancel.Sleep(r.Context(), time.Millisecond), future.ErrClosed)
		}))
		assert.NoError(t, s2.Close())
	})
}

func TestTimelyPanicKeepsItsStackAndDoesNotFailTheScope(t *testing.T) {
	s := future.NewScope(t.Context())
	defer func() {
		p, _ := recover().(*future.PanicError)
		require.NotNil(t, p)
		assert.Equal(t, "boom", p.Value)
		assert.Contains(t, string(p.Stack), "panicBoom")
		assert.NoError(t, s.Close())
	}()
	assert.Equal(t, "aborted", serveWithTimeout(t.Context(), s, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	serveWithTimeout(t.Context(), s, func(http.ResponseWriter, *http.Request) { panicBoom() })
}

func TestHandlerIsNotPartOfItsCallersTask(t *testing.T) {
	s := future.NewScope(t.Context())
	defer s.Close()
	var job task.Context
	job.Init(t.Context())
	serveWithTimeout(&job, s, func(_ http.ResponseWriter, r *http.Request) { assert.Nil(t, task.Current(r.Context())) })
}

func TestResponseRacingTheDeadlineIsCompleteOrFailsVisibly(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		for range 1000 {
			wrote := make(chan error, 1)
			got := serveWithTimeout(ctx, s, func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(time.Second)
				_, err := io.WriteString(w, "whole")
				wrote <- err
			})
			if err := <-wrote; err == nil {
				require.Contains(t, []string{"200 whole", "aborted"}, got)
			} else {
				require.Equal(t, "503 "+unavailable, got)
			}
		}
		assert.NoError(t, s.Close())
	})
}

func TestTimeoutWaitsForAWriteThatItCannotInterrupt(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		for _, background := range []bool{false, true} {
			slow := &slowWriter{ResponseWriter: httptest.NewRecorder(), entered: make(chan struct{})}
			h := web.Timeout(s, time.Second)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if background {
					go w.Write(nil) //nolint:errcheck // The test looks at slow.
				} else {
					_, _ = w.Write(nil)
				}
				<-slow.entered
			}))
			assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
				h.ServeHTTP(slow, httptest.NewRequest(http.MethodGet, "/", nil))
			})
			assert.True(t, slow.done)
		}
	})
}

type deadlineSpy struct {
	http.ResponseWriter
	set bool
}

func (w *deadlineSpy) SetReadDeadline(time.Time) error {
	w.set = true
	return nil
}

// On HTTP/1 a read deadline can cancel the connection's later requests. That is
// a race, which a real server seldom shows.
func TestOnlyAnUnreadBodyClosesTheConnection(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		h := web.Timeout(s, time.Second)(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, 5)
			<-r.Context().Done()
		}))
		for body, unread := range map[string]bool{"": false, "all": false, "more than is read": true} {
			w := &deadlineSpy{ResponseWriter: httptest.NewRecorder()}
			h.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)))
			assert.Equal(t, unread, w.set, body)
			assert.Equal(t, unread, w.Header().Get("Connection") == "close", body)
		}
	})
}

// A slowHijacker takes a minute to hand over its connection.
type slowHijacker struct {
	http.ResponseWriter
	conn net.Conn
}

func (w slowHijacker) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	time.Sleep(time.Minute)
	return w.conn, nil, nil
}

func TestHijackThatEndsTooLateClosesItsConnection(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		conn, peer := net.Pipe()
		h := web.Timeout(s, time.Second)(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			got, _, err := w.(http.Hijacker).Hijack()
			assert.Nil(t, got)
			assert.Same(t, web.ErrSent, err)
		}))
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
			h.ServeHTTP(slowHijacker{httptest.NewRecorder(), conn}, httptest.NewRequest(http.MethodGet, "/", nil))
		})
		_, err := peer.Read(make([]byte, 1))
		assert.Equal(t, io.EOF, err)
	})
}

func TestCompressorOutsideTimeoutKeepsItsHeader(t *testing.T) {
	scope := future.NewScope(t.Context())
	h := compress(web.Timeout(scope, testTimeout)(route(answer(0, "squeezed"))))
	s := serve(t, http1, h)
	s.get("/").is(t, 200, "squeezed")
	require.NoError(t, scope.Close())
	s.get("/").is(t, 503, unavailable)
}

func TestCanceledAnywhereTimeoutNeverMakesAPartialResponseLookComplete(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(t.Context())
		app := newApp(last(func(ctx context.Context, c *web.Context) error {
			for _, part := range []string{"a", "b"} {
				if cancel.Sleep(ctx, time.Millisecond) != nil {
					break // as if it had finished
				}
				_, _ = io.WriteString(c.Writer(), part)
			}
			return nil
		}))
		assert.Contains(t, []string{"200 ab", "503 " + unavailable, "aborted"}, serveWithTimeout(ctx, s, app.ServeHTTP))
		assert.NoError(t, s.Shutdown(t.Context()))
	})
}
