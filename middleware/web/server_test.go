package web_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/middleware"
	"github.com/belay/belay/middleware/web"
)

// testTimeout limits waits in real time, so that a broken test fails instead of hanging.
const testTimeout = 30 * time.Second

var errSecret = errors.New("the password is hunter2")

type (
	layer = middleware.Func[*web.Context]
	next  = middleware.Next
)

type protocol int

const (
	http1 protocol = 1
	http2 protocol = 2
)

func eachProtocol(t *testing.T, fn func(*testing.T, protocol)) {
	t.Helper()
	t.Run("HTTP1", func(t *testing.T) { fn(t, http1) })
	t.Run("HTTP2", func(t *testing.T) { fn(t, http2) })
}

// A server is a real HTTP server on loopback, with a client and a log.
type server struct {
	*httptest.Server
	t     *testing.T
	proto protocol
	log   syncLog
}

type syncLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *syncLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *syncLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newLogger(l *syncLog) *log.Logger { return log.New(l, "", 0) }

func serve(t *testing.T, p protocol, h http.Handler) *server {
	s := &server{Server: httptest.NewUnstartedServer(h), t: t, proto: p}
	s.Config.ErrorLog = newLogger(&s.log)
	if s.EnableHTTP2 = p == http2; s.EnableHTTP2 {
		s.StartTLS()
	} else {
		s.Start()
	}
	s.Client().Timeout = testTimeout
	t.Cleanup(s.Close)
	return s
}

func (s *server) request(ctx context.Context, method, path string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	require.NoError(s.t, err)
	return r
}

// A reply is as much of a response as the client could read.
type reply struct {
	status          int
	header, trailer http.Header
	body            string
	reused          bool
	err             error
}

func (s *server) do(r *http.Request) (got reply) {
	trace := &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { got.reused = c.Reused }}
	resp, err := s.Client().Do(r.WithContext(httptrace.WithClientTrace(r.Context(), trace)))
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	require.EqualValues(s.t, s.proto, resp.ProtoMajor)
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, resp.Trailer, string(body), got.reused, err}
}

func (s *server) get(path string) reply {
	return s.do(s.request(s.t.Context(), http.MethodGet, path, nil))
}

func (r reply) is(t *testing.T, status int, body string) reply {
	t.Helper()
	require.NoError(t, r.err)
	require.Equal(t, status, r.status)
	require.Equal(t, body, r.body)
	return r
}

func (r reply) isAborted(t *testing.T) {
	t.Helper()
	require.Error(t, r.err, "the client took %q for a whole response", r.body)
	require.NotErrorIs(t, r.err, context.DeadlineExceeded)
}

func receive[T any](t *testing.T, ch <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-ch:
	case <-time.After(testTimeout):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

func newApp(fs ...layer) *web.App {
	app := new(web.App)
	app.Use(fs...)
	return app
}

// collectErrors makes app send the errors that reach OnError to the returned channel.
func collectErrors(app *web.App) <-chan error {
	reported := make(chan error, 10)
	app.OnError = func(_ *web.Context, err error) { reported <- err }
	return reported
}

// record serves one request without a server.
func record(h http.Handler, method, path string) reply {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(method, path, nil))
	return reply{status: w.Code, header: w.Header(), body: w.Body.String()}
}

func get(h http.Handler) reply { return record(h, http.MethodGet, "/") }

func last(fn func(context.Context, *web.Context) error) layer {
	return func(ctx context.Context, c *web.Context, _ next) error { return fn(ctx, c) }
}

func answer(status int, body any) layer {
	return last(func(_ context.Context, c *web.Context) error {
		c.Status, c.Body = status, body
		return nil
	})
}

func failWith(err error) layer {
	return last(func(context.Context, *web.Context) error { return err })
}

// after makes a layer that calls fn with the result of next.
func after(fn func(*web.Context, error) error) layer {
	return func(ctx context.Context, c *web.Context, next next) error { return fn(c, next(ctx)) }
}

type countedBody struct {
	io.Reader
	closes atomic.Int32
}

func newBody(text string) *countedBody { return &countedBody{Reader: strings.NewReader(text)} }

func (b *countedBody) Close() error {
	b.closes.Add(1)
	return nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// compress is a typical simple compressor. It ignores Content-Length, and it
// finishes its stream even during a panic.
func compress(h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		z := gzip.NewWriter(w)
		defer z.Close()
		h.ServeHTTP(gzipWriter{w, z}, r)
	})
}

type gzipWriter struct {
	http.ResponseWriter
	z *gzip.Writer
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.z.Write(p) }
