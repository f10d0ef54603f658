package service_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

// A testServer is an HTTP component on an in-memory network, with a client.
type testServer struct {
	service.Component
	listener net.Listener
	dial     func(context.Context) (net.Conn, error)
	client   *http.Client
}

func newTestServer(t testing.TB, http2 bool, srv *http.Server) *testServer {
	s := new(testServer)
	s.listener, s.dial = testutil.NewListener()
	srv.Protocols = new(http.Protocols)
	srv.Protocols.SetHTTP1(!http2)
	srv.Protocols.SetUnencryptedHTTP2(http2)
	s.client = &http.Client{Transport: &http.Transport{Protocols: srv.Protocols,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx) }}}
	t.Cleanup(s.client.CloseIdleConnections)
	t.Cleanup(func() { s.listener.Close() })
	s.Component = service.HTTP("api", func(context.Context) (net.Listener, error) { return s.listener, nil },
		func() *http.Server { return srv })
	return s
}

func serving(h http.HandlerFunc) *http.Server { return &http.Server{Handler: h} }

// getAfter makes a request after d, and sends the body, or "failed".
func (s *testServer) getAfter(d time.Duration) <-chan string {
	got := make(chan string, 1)
	time.AfterFunc(d, func() { got <- bodyOf(s.client.Get("http://api/")) })
	return got
}

func bodyOf(resp *http.Response, err error) string {
	if err != nil {
		return "failed"
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return "failed"
	}
	return string(body)
}

func eachProtocol(t *testing.T, fn func(t testing.TB, ctx context.Context, http2 bool)) {
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) { fn(t, ctx, http2) })
		})
	}
}

func TestHTTPDrainsAndRefusesNewRequests(t *testing.T) {
	eachProtocol(t, func(t testing.TB, ctx context.Context, http2 bool) {
		s := newTestServer(t, http2, serving(func(w http.ResponseWriter, r *http.Request) {
			<-service.Stopping(r.Context()).Done()
			fmt.Fprint(w, "error: ", cancel.Sleep(r.Context(), 10*time.Second))
		}))
		early, late := s.getAfter(time.Second), s.getAfter(3*time.Second)
		assert.NoError(t, service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component))
		assert.Equal(t, "error: <nil>", <-early)
		assert.Equal(t, "failed", <-late)
	})
}

func TestHTTPCutsOffRequestsWithTheGrace(t *testing.T) {
	eachProtocol(t, func(t testing.TB, ctx context.Context, http2 bool) {
		l := newTimeline()
		s := newTestServer(t, http2, serving(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			l.add(context.Cause(r.Context()).Error())
		}))
		got := s.getAfter(time.Second)
		err := service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component)
		assert.Equal(t, "27s cancel: grace period expired", l.String())
		assert.ErrorIs(t, err, cancel.ErrGraceExpired)
		assert.ErrorContains(t, err, "service: api: requests were cut off")
		assert.Equal(t, "failed", <-got, "an empty 200 would look like success")
	})
}

func TestHTTPNamesAStuckHandler(t *testing.T) {
	eachProtocol(t, func(t testing.TB, ctx context.Context, http2 bool) {
		line := make(chan string, 1)
		s := newTestServer(t, http2, serving(func(http.ResponseWriter, *http.Request) {
			line <- nextLine()
			<-t.Context().Done()
		}))
		got := s.getAfter(time.Second)
		err := service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component)
		assert.Equal(t, []string{"api", "api request"}, stuckNames(t, err))
		assert.ErrorContains(t, err, "api request at "+<-line)
		assert.Equal(t, "failed", <-got)
	})
}

func TestHTTPWaitsForAHandlerThatHijacked(t *testing.T) {
	for _, takes := range []time.Duration{10 * time.Second, time.Hour} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			returned := false
			s := newTestServer(t, false, serving(func(w http.ResponseWriter, r *http.Request) {
				conn, _, err := http.NewResponseController(w).Hijack()
				if assert.NoError(t, err) {
					defer conn.Close()
					returned = cancel.Sleep(r.Context(), takes) == nil || takes == time.Hour
				}
			}))
			s.getAfter(time.Second)
			err := service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component)
			assert.True(t, returned)
			if takes == time.Hour {
				assert.ErrorIs(t, err, cancel.ErrGraceExpired)
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestHTTPDoesNotWaitForAConnectionWithoutARequest(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newTestServer(t, false, new(http.Server))
		conn, err := s.dial(ctx)
		require.NoError(t, err)
		defer conn.Close()
		s.Grace = time.Second
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Second), quiet, s.Component))
	})
}

// A phantomConn cannot be a key of a map, although reflect calls it comparable.
type phantomConn struct {
	_ [0]struct{ _ []byte }
	net.Conn
}

type phantomListener struct{ net.Listener }

func (l phantomListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return phantomConn{Conn: c}, err
}

func TestHTTPServesAConnectionThatCannotBeCompared(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newTestServer(t, false, serving(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") }))
		s.listener = phantomListener{s.listener}
		got := s.getAfter(time.Second)
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, s.Component))
		assert.Equal(t, "served", <-got)
	})
}

func TestObserversSeeNoFailureInACleanStopOfHTTP(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ended := newTimeline()
		defer inspect.Observe(func(_ context.Context, task inspect.Task) (context.Context, func(error)) {
			return nil, func(err error) { ended.add(fmt.Sprintf("%s (named %v): %v", task.Name, task.Named, err)) }
		})()
		s := newTestServer(t, false, new(http.Server))
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Second), quiet, s.Component))
		assert.Equal(t, "1s api listener (named false): <nil>, 1s api (named true): <nil>, 1s service (named false): <nil>", ended.String())
	})
}

func TestTCPLogsTheAddressForAnyComponent(t *testing.T) {
	var log strings.Builder
	var addr net.Addr
	c := service.Component{Name: "smtp", Run: func(ctx context.Context, ready func()) error {
		l, err := service.TCP("127.0.0.1:0")(ctx)
		if err != nil {
			return err
		}
		addr = l.Addr()
		ready()
		return l.Close()
	}}
	require.NoError(t, service.Run(t.Context(), service.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, c))
	assert.Contains(t, log.String(), fmt.Sprintf(`msg="component listening" component=smtp addr=%v`, addr))
}

// The server's Shutdown polls, and so notices late that the last request has ended.
func TestHTTPRequestThatEndsJustInTimeIsNoFailure(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newTestServer(t, false, serving(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(26*time.Second - 1)
			fmt.Fprint(w, "done")
		}))
		got := s.getAfter(time.Second)
		assert.NoError(t, service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component))
		assert.Equal(t, "done", <-got)
	})
}

func TestHTTPKeepsTheServersOwnHooks(t *testing.T) {
	type key string
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var states []http.ConnState
		own := cancelAfter(t, context.WithValue(t.Context(), key("base"), "base"), 2*time.Second)
		srv := serving(func(w http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			<-ctx.Done()
			fmt.Fprintln(w, ctx.Value(key("service")), ctx.Value(key("base")), context.Cause(ctx), service.Hard(ctx).Err())
		})
		srv.BaseContext = func(net.Listener) context.Context { return own }
		srv.ConnState = func(_ net.Conn, state http.ConnState) { states = append(states, state) }
		s := newTestServer(t, false, srv)
		got := s.getAfter(time.Second)
		ctx = context.WithValue(ctx, key("service"), "service")
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, s.Component))
		assert.Equal(t, "service base the cause <nil>\n", <-got)
		assert.Equal(t, []http.ConnState{http.StateNew, http.StateActive, http.StateIdle, http.StateClosed}, states)
	})
}

func TestHTTPFailsWithItsListener(t *testing.T) {
	eachProtocol(t, func(t testing.TB, ctx context.Context, http2 bool) {
		s := newTestServer(t, http2, serving(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		got := s.getAfter(time.Second)
		time.AfterFunc(2*time.Second, func() { s.listener.Close() })
		assert.ErrorIs(t, service.Run(ctx, quiet, s.Component), net.ErrClosed)
		assert.Equal(t, "failed", <-got)
	})
}

func TestHTTPPassesOnAPanicOfTheServer(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newTestServer(t, false, &http.Server{ConnContext: func(context.Context, net.Conn) context.Context { panic("oops") }})
		conn, err := s.dial(ctx)
		require.NoError(t, err)
		defer conn.Close()
		assert.Panics(t, func() { _ = service.Run(ctx, quiet, s.Component) })
	})
}

func TestHTTPListensAnewAtEachStart(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		listeners, servers := 0, 0
		api := service.HTTP("api", func(context.Context) (net.Listener, error) {
			l, _ := testutil.NewListener()
			if listeners++; listeners == 1 {
				l.Close()
			}
			return l, nil
		}, func() *http.Server {
			servers++
			return new(http.Server)
		})
		api.Restart = &future.Backoff{}
		gate := service.Component{Name: "gate", Run: func(_ context.Context, ready func()) error {
			synctest.Wait()
			assert.Zero(t, listeners)
			ready()
			return nil
		}}
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, gate, api))
		assert.Equal(t, []int{2, 2}, []int{listeners, servers})
	})
}

func TestHTTPExplored(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		entered := make(chan struct{}, 1)
		s := newTestServer(t, false, serving(func(w http.ResponseWriter, r *http.Request) {
			entered <- struct{}{}
			fmt.Fprint(w, "error: ", cancel.Sleep(r.Context(), 5*time.Second))
		}))
		got := s.getAfter(time.Second)
		if err := service.Run(cancelAfter(t, ctx, 2*time.Second), quiet, s.Component); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
			assert.Empty(t, entered)
		}
		s.listener.Close()
		if body := <-got; len(entered) > 0 {
			assert.Equal(t, "error: <nil>", body, "a request that was accepted is answered")
		}
	})
}

func TestTCPExplored(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		l, err := service.TCP("127.0.0.1:0")(ctx)
		if err != nil {
			assert.ErrorIs(t, err, context.Canceled)
			return
		}
		assert.NoError(t, l.Close())
	})
}

// serveOnLoopback runs srv until the test ends, and returns its address.
func serveOnLoopback(t *testing.T, srv *http.Server) string {
	addr := make(chan string, 1)
	listen := func(ctx context.Context) (net.Listener, error) {
		l, err := service.TCP("127.0.0.1:0")(ctx)
		if err == nil {
			addr <- l.Addr().String()
		}
		return l, err
	}
	done := make(chan error)
	go func() {
		done <- service.Run(t.Context(), quiet, service.HTTP("api", listen, func() *http.Server { return srv }))
	}()
	t.Cleanup(func() { assert.NoError(t, <-done) })
	return <-addr
}

func TestHTTPServesTLSIfItHasACertificate(t *testing.T) {
	donor := httptest.NewUnstartedServer(nil) // of a certificate, and a client that trusts it
	donor.EnableHTTP2 = true
	donor.StartTLS()
	defer donor.Close()

	srv := serving(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto) })
	srv.TLSConfig = &tls.Config{Certificates: donor.TLS.Certificates}
	assert.Equal(t, "HTTP/2.0", bodyOf(donor.Client().Get("https://"+serveOnLoopback(t, srv))))
}

func TestHTTPFailsIfTheAddressIsTaken(t *testing.T) {
	addr := serveOnLoopback(t, new(http.Server))
	err := service.Run(t.Context(), quiet, service.HTTP("api", service.TCP(addr), func() *http.Server { return new(http.Server) }))
	assert.ErrorContains(t, err, "service: api: listen tcp "+addr)
}

func TestHTTPRemovesTheFilesOfAnUpload(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := newTestServer(t, false, serving(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.ParseMultipartForm(1))
		}))
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		file, _ := form.CreateFormFile("file", "name")
		fmt.Fprint(file, "more than one byte")
		require.NoError(t, form.Close())
		time.AfterFunc(time.Second, func() {
			assert.Equal(t, "<nil>", bodyOf(s.client.Post("http://api/", form.FormDataContentType(), &body)))
		})
		assert.NoError(t, service.Run(cancelAfter(t, ctx, time.Minute), quiet, s.Component))
	})
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
