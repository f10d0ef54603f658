package web_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
)

const unavailable = "Service Unavailable"

// A timedServer is a real server under Timeout, whose time is up when the test
// says so. A real deadline could pass too soon on a busy machine; the tests in
// virtual time check the clock. The path /ok serves a healthy request.
type timedServer struct {
	*server
	scope    *future.Scope
	expire   func()
	returned chan struct{} // closed when Timeout's ServeHTTP has returned
}

func serveTimed(t *testing.T, p protocol, h http.HandlerFunc) *timedServer {
	clock, expire := context.WithCancel(context.Background())
	s := &timedServer{scope: future.NewScope(context.Background()), expire: expire, returned: make(chan struct{})}
	timeout := web.Timeout(s.scope, time.Hour)
	mux := http.NewServeMux()
	mux.Handle("/ok", timeout(route(answer(0, "ok"))))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		defer close(s.returned)
		ctx, stop := context.WithCancel(r.Context())
		defer stop()
		defer context.AfterFunc(clock, stop)()
		w.Header().Set("X-Outer", "yes")
		timeout(h).ServeHTTP(w, r.WithContext(ctx))
	})
	s.server = serve(t, p, mux)
	t.Cleanup(expire)
	return s
}

// drain waits for the handlers, none of which may have failed the scope.
func (s *timedServer) drain() {
	s.t.Helper()
	require.NoError(s.t, s.scope.Context().Err())
	ctx, stop := context.WithTimeout(s.t.Context(), testTimeout)
	defer stop()
	require.NoError(s.t, s.scope.Shutdown(ctx))
}

// expireOn lets the time run out once ready is closed.
func (s *timedServer) expireOn(ready <-chan struct{}) {
	go func() {
		<-ready
		s.expire()
	}()
}

func TestTimeoutPassesATimelyResponseThrough(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serveTimed(t, p, func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "yes", w.Header().Get("X-Outer"))
			w.Header().Del("X-Outer")
			w.Header().Set("X-Inner", "yes")
			rc := http.NewResponseController(w)
			assert.NoError(t, rc.EnableFullDuplex())
			assert.NoError(t, rc.SetReadDeadline(time.Now().Add(testTimeout)))
			assert.NoError(t, rc.SetWriteDeadline(time.Now().Add(testTimeout)))
			w.WriteHeader(http.StatusCreated)
			_, _ = io.Copy(w, r.Body)
			assert.NoError(t, r.Body.Close())
		})
		got := s.do(s.request(t.Context(), http.MethodPost, "/", strings.NewReader("echo"))).is(t, 201, "echo")
		assert.Equal(t, "yes", got.header.Get("X-Inner"))
		assert.NotContains(t, got.header, "X-Outer")
		s.drain()

		s = serveTimed(t, p, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Inner", "yes") })
		assert.Equal(t, "yes", s.get("/").is(t, 200, "").header.Get("X-Inner"))
		s.drain()
	})
}

func TestTimeoutStreamsEventsAndThenAborts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		seen := make(chan struct{})
		s := serveTimed(t, p, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for i := range 3 {
				fmt.Fprintf(w, "data: %d\n", i)
				w.(http.Flusher).Flush()
				<-seen
			}
			<-r.Context().Done()
		})
		resp, err := s.Client().Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		assert.Equal(t, "text/event-stream", resp.Header.Get("Content-Type"))
		events := bufio.NewReader(resp.Body)
		for i := range 3 {
			line, err := events.ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, fmt.Sprintf("data: %d\n", i), line)
			seen <- struct{}{}
		}
		s.expire()
		_, err = io.ReadAll(events)
		reply{err: err}.isAborted(t)
		assert.Equal(t, p == http2, s.get("/ok").is(t, 200, "ok").reused)
		s.drain()
		assert.Empty(t, s.log.String())
	})
}

func TestTimeoutLeavesAHijackedConnectionToTheHandler(t *testing.T) {
	s := serveTimed(t, http1, func(w http.ResponseWriter, _ *http.Request) {
		conn, buf, err := w.(http.Hijacker).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			_, _ = io.WriteString(conn, "hello\n")
			line, _ := buf.ReadString('\n')
			_, _ = io.WriteString(conn, line)
		}
	})
	conn := s.dial("GET / HTTP/1.1\r\nHost: test\r\n\r\n")
	r := bufio.NewReader(conn)
	line, _ := r.ReadString('\n')
	require.Equal(t, "hello\n", line)
	s.expire()
	receive(t, s.returned)
	_, _ = io.WriteString(conn, "still here\n")
	rest, err := io.ReadAll(r)
	require.NoError(t, err)
	assert.Equal(t, "still here\n", string(rest))
	s.drain()
	assert.Empty(t, s.log.String())
}

func (s *server) dial(request string) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(s.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, err = io.WriteString(conn, request)
	require.NoError(s.t, err)
	return conn
}

func TestHijackThroughAppAndTimeout(t *testing.T) {
	app := newApp(after(func(c *web.Context, err error) error {
		assert.Equal(t, err == nil, c.Sent())
		return err
	}), last(func(_ context.Context, c *web.Context) error {
		conn, _, err := http.NewResponseController(c.Writer()).Hijack()
		if err != nil {
			assert.ErrorIs(t, err, http.ErrNotSupported)
			return &web.Error{Status: 505}
		}
		_, _ = io.WriteString(conn, "raw")
		return conn.Close()
	}))
	s := serveTimed(t, http1, app.ServeHTTP)
	got, err := io.ReadAll(s.dial("GET / HTTP/1.1\r\nHost: test\r\n\r\n"))
	require.NoError(t, err)
	assert.Equal(t, "raw", string(got))
	s.drain()
	assert.Empty(t, s.log.String())

	s = serveTimed(t, http2, app.ServeHTTP)
	s.get("/").is(t, 505, "HTTP Version Not Supported")
	s.drain()
}

func TestTimeoutSendsTrailers(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := serveTimed(t, p, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "first, Second")
			_, _ = io.WriteString(w, "body")
			w.(http.Flusher).Flush()
			for _, name := range []string{"First", "Second", http.TrailerPrefix + "Third", "Undeclared"} {
				w.Header().Set(name, "v")
			}
		})
		got := s.get("/").is(t, 200, "body")
		assert.Equal(t, http.Header{"First": {"v"}, "Second": {"v"}, "Third": {"v"}}, got.trailer)
		s.drain()
	})
}

func TestEarlyHintsCommitNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, status := range []int{404, 503} {
			hinted := make(chan struct{})
			s := serveTimed(t, p, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Link", "</style.css>")
				w.WriteHeader(http.StatusEarlyHints)
				if close(hinted); status == 503 {
					<-r.Context().Done()
				}
				w.WriteHeader(http.StatusNotFound)
			})
			hints := make(chan string, 1)
			ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
				Got1xxResponse: func(code int, h textproto.MIMEHeader) error {
					hints <- fmt.Sprint(code, h.Get("Link"))
					return nil
				},
			})
			if status == 503 {
				s.expireOn(hinted)
			}
			got := s.do(s.request(ctx, http.MethodGet, "/", nil))
			assert.Equal(t, "103</style.css>", receive(t, hints))
			assert.Equal(t, status, got.status)
			assert.Equal(t, status == 404, got.header.Get("Link") != "")
			s.drain()
		}
	})
}

func TestStalledUploadGetsA503(t *testing.T) {
	type upload struct {
		length int64
		reads  bool
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, u := range []upload{{100, true}, {-1, true}, {100, false}, {-1, false}} {
			stalled, readErr := make(chan struct{}), make(chan error, 1)
			s := serveTimed(t, p, func(_ http.ResponseWriter, r *http.Request) {
				_, err := io.ReadFull(r.Body, make([]byte, 4))
				assert.NoError(t, err)
				if close(stalled); !u.reads {
					<-r.Context().Done()
				}
				_, err = io.ReadAll(r.Body)
				readErr <- err
			})
			go func() {
				<-stalled
				time.Sleep(10 * time.Millisecond) // the read has usually blocked by then
				s.expire()
			}()
			pr, pw := io.Pipe()
			r := s.request(t.Context(), http.MethodPost, "/", struct {
				io.Reader
				io.Closer
			}{io.MultiReader(strings.NewReader("some"), pr), pr})
			r.ContentLength = u.length
			s.do(r).is(t, 503, unavailable)
			assert.Same(t, web.ErrSent, receive(t, readErr))
			require.NoError(t, pw.Close())
			assert.Equal(t, p == http2, s.get("/ok").is(t, 200, "ok").reused)
			s.drain()
		}
	})
}

func TestStalledUploadDoesNotKeepItsConnection(t *testing.T) {
	for name, tc := range map[string]struct {
		use  func(http.ResponseWriter, *http.Request)
		want string
	}{
		"unread": {func(http.ResponseWriter, *http.Request) {}, "HTTP/1.1 503"},
		"Close":  {func(_ http.ResponseWriter, r *http.Request) { _ = r.Body.Close() }, "HTTP/1.1 503"},
		"Flush":  {func(w http.ResponseWriter, _ *http.Request) { w.(http.Flusher).Flush() }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			started := make(chan struct{})
			s := serveTimed(t, http1, func(w http.ResponseWriter, r *http.Request) {
				close(started)
				tc.use(w, r) // the server's Close and Flush wait for the upload
				<-r.Context().Done()
			})
			conn := s.dial("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 100\r\n\r\nsome")
			receive(t, started)
			time.Sleep(10 * time.Millisecond)
			s.expire()
			got, err := io.ReadAll(conn)
			require.NoError(t, err)
			assert.Contains(t, string(got), tc.want)
			assert.NotContains(t, string(got), "200 OK")
			s.drain()
		})
	}
}

func TestTimeoutInterruptsAWriteThatNobodyReads(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		writeErr := make(chan error, 1)
		s := serveTimed(t, p, func(w http.ResponseWriter, _ *http.Request) {
			_, err := w.Write(make([]byte, 64<<20)) // more than the buffers on the way hold
			writeErr <- err
		})
		resp, err := s.Client().Get(s.URL)
		require.NoError(t, err)
		defer resp.Body.Close()
		s.expire()
		assert.Same(t, web.ErrSent, receive(t, writeErr))
		receive(t, s.returned)
		_, err = io.Copy(io.Discard, resp.Body)
		reply{err: err}.isAborted(t)
		s.drain()
	})
}

func TestDisconnectedClientCancelsTheHandler(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		ctx, disconnect := context.WithCancel(t.Context())
		defer disconnect()
		release := make(chan struct{})
		s := serveTimed(t, p, func(w http.ResponseWriter, r *http.Request) {
			disconnect()
			<-r.Context().Done()
			<-release
			assertUnusable(t, w)
		})
		require.ErrorIs(t, s.do(s.request(ctx, http.MethodGet, "/", nil)).err, context.Canceled)
		receive(t, s.returned)
		close(release)
		s.drain()
		assert.Empty(t, s.log.String())
	})
}

func TestHandlerThatIgnoresItsContextDoesNotAffectOtherRequests(t *testing.T) {
	for name, tc := range map[string]struct {
		end func()
		log string
	}{
		"returns": {func() {}, `^$`},
		"panics":  {panicBoom, `(?s)^http: panic serving 127\.0\.0\.1:\d+: boom\ngoroutine .*panicBoom`},
		"aborts":  {func() { panic(http.ErrAbortHandler) }, `^$`},
		"exits":   {runtime.Goexit, `runtime.Goexit`},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				started, release, ended := make(chan struct{}), make(chan struct{}), false
				s := serveTimed(t, p, func(w http.ResponseWriter, r *http.Request) {
					_, _ = io.ReadAll(r.Body)
					w.Header().Set("X-Inner", "yes")
					close(started)
					<-release
					assertUnusable(t, w)
					_, err := r.Body.Read(make([]byte, 1))
					assert.Same(t, web.ErrSent, err)
					assert.Same(t, web.ErrSent, r.Body.Close())
					ended = true
					tc.end()
				})
				s.expireOn(started)
				got := s.do(s.request(t.Context(), http.MethodPost, "/", strings.NewReader("all"))).is(t, 503, unavailable)
				assert.Equal(t, "yes", got.header.Get("X-Outer"))
				assert.NotContains(t, got.header, "X-Inner")

				// The connection stays usable, both while the handler runs and afterwards.
				assert.True(t, s.get("/ok").is(t, 200, "ok").reused)
				close(release)
				assert.True(t, s.get("/ok").is(t, 200, "ok").reused)
				s.drain()
				assert.True(t, ended)
				assert.Regexp(t, tc.log, s.log.String())
			})
		})
	}
}

func TestRealDeadlineKeepsTheConnectionAlive(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		scope := future.NewScope(t.Context())
		defer scope.Close()
		mux := http.NewServeMux()
		mux.Handle("/ok", route(answer(0, "ok")))
		mux.Handle("/", web.Timeout(scope, 5*time.Millisecond)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			http.Error(w, "the handler's own answer", http.StatusInternalServerError)
		})))
		s := serve(t, p, mux)
		for range 20 {
			s.get("/").is(t, 503, unavailable)
			assert.True(t, s.get("/ok").is(t, 200, "ok").reused)
		}
	})
}

func TestTimelyPanicReachesTheServer(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, end := range []func(){panicBoom, runtime.Goexit} {
			s := serveTimed(t, p, func(http.ResponseWriter, *http.Request) { end() })
			s.get("/").isAborted(t)
			s.get("/ok").is(t, 200, "ok")
			s.drain()
			assert.Eventually(t, func() bool { return s.log.String() != "" }, testTimeout, time.Millisecond)
		}
	})
}
