package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/service"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

// testTimeout limits waits in real time, so that a broken test fails instead of hanging.
const testTimeout = 30 * time.Second

func testConfig() config {
	cfg := defaults()
	cfg.hedge, cfg.timeout, cfg.service.Grace, cfg.rounds = time.Millisecond, testTimeout, testTimeout, 1
	cfg.service.Logger = slog.New(slog.DiscardHandler)
	return cfg
}

// A testGateway is a gateway and its backends on loopback, with a client.
type testGateway struct {
	url      string
	client   *http.Client
	signal   *cancel.Token
	serving  *future.Task[struct{}]
	backends []*httptest.Server
}

func start(t *testing.T, cfg config, backends ...http.Handler) *testGateway {
	r := &testGateway{
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}, Timeout: testTimeout},
		signal: cancel.NewToken(context.Background()),
	}
	for _, h := range backends {
		backend := httptest.NewServer(h)
		r.backends, cfg.backends = append(r.backends, backend), append(cfg.backends, backend.URL)
	}
	addr := make(chan string, 1)
	listen := func(ctx context.Context) (net.Listener, error) {
		l, err := service.TCP("127.0.0.1:0")(ctx)
		if err == nil {
			addr <- l.Addr().String()
		}
		return l, err
	}
	r.serving = future.Go(context.Background(), future.Void(func(context.Context) error {
		return service.Run(r.signal, cfg.service, components(listen, cfg)...)
	}))
	t.Cleanup(func() { _ = r.stop() })
	r.url = "http://" + receive(t, addr)
	return r
}

func (r *testGateway) stop() error {
	r.signal.Cancel(nil)
	r.client.CloseIdleConnections()
	_, err := r.serving.Await(context.Background())
	for _, backend := range r.backends {
		backend.Close()
	}
	return err
}

// call returns the status and the body, or the error, as text. The request is a POST
// if body is not empty.
func (r *testGateway) call(ctx context.Context, client, path, body string) string {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, strings.NewReader(body))
	if err != nil {
		return err.Error()
	}
	req.Header.Set("X-Client", client)
	resp, err := r.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", resp.StatusCode, got)
}

func (r *testGateway) get(ctx context.Context, path string) string { return r.call(ctx, "", path, "") }

// getLater requests the document "a" on another goroutine.
func (r *testGateway) getLater(ctx context.Context) <-chan string {
	got := make(chan string, 1)
	go func() { got <- r.get(ctx, "/docs/a") }()
	return got
}

// A gatedBackend answers once open is closed. It reports each request that
// arrives, and each one that is canceled.
type gatedBackend struct {
	open              chan struct{}
	entered, canceled chan string
}

func newGatedBackend() *gatedBackend {
	return &gatedBackend{make(chan struct{}), make(chan string, 100), make(chan string, 100)}
}

func (g *gatedBackend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	g.entered <- r.FormValue("name")
	select {
	case <-g.open:
		fmt.Fprint(w, "opened")
	case <-r.Context().Done():
		g.canceled <- r.FormValue("name")
	}
}

func receive(t *testing.T, ch <-chan string) (v string) {
	t.Helper()
	select {
	case v = <-ch:
	case <-time.After(testTimeout):
		require.FailNow(t, "nothing arrived")
	}
	return v
}

func status(code int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "a secret", code) })
}

func TestDocumentsAndDigests(t *testing.T) {
	var log strings.Builder
	cfg := testConfig()
	cfg.service.Logger = slog.New(slog.NewTextHandler(&log, nil))
	r, ctx := start(t, cfg, demoBackend(0)), t.Context()

	assert.Equal(t, "200 This is café & co/1.\n", r.get(ctx, "/docs/caf%C3%A9%20&%20co%2F1"))
	// printf 'saltThis is a.\n' | openssl dgst -sha256 -binary | openssl dgst -sha256
	assert.Equal(t, `200 {"digest":"17290b8d241bd5d2280f7e7c71c1107cf9c3a14e35f874b702afb3ebb1f884af"}`,
		r.call(ctx, "ada", "/docs/a/digest", "salt"))
	assert.Contains(t, r.call(ctx, "ada", "/docs/a/digest", strings.Repeat("x", maxBody)), "200 ")
	assert.Equal(t, "413 Request Entity Too Large", r.call(ctx, "ada", "/docs/a/digest", strings.Repeat("x", maxBody+1)))
	assert.Equal(t, "404 no such document", r.get(ctx, "/docs/"+strings.Repeat("x", maxName+1)))

	require.NoError(t, r.stop())
	assert.Contains(t, log.String(), "method=POST path=/docs/a/digest status=413")
}

func TestBackendFailures(t *testing.T) {
	huge := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxDocument+1)) })
	cfg := testConfig()
	cfg.hedge = time.Hour // a failure does not wait for it
	for want, backends := range map[string][]http.Handler{
		"200 This is a.\n":     {status(500), demoBackend(0)},
		"502 Bad Gateway":      {status(500), huge},
		"404 no such document": {status(404), status(404)},
	} {
		assert.Equal(t, want, start(t, cfg, backends...).get(t.Context(), "/docs/a"))
	}
}

func TestSlowBackendIsHedgedAndCanceled(t *testing.T) {
	slow, fast := newGatedBackend(), newGatedBackend()
	got := start(t, testConfig(), slow, fast).getLater(t.Context())
	receive(t, slow.entered)
	close(fast.open)
	assert.Equal(t, "200 opened", receive(t, got))
	assert.Equal(t, "a", receive(t, slow.canceled))
}

func TestDisconnectCancelsTheHandlersInTheBackends(t *testing.T) {
	first, second := newGatedBackend(), newGatedBackend()
	cfg := testConfig()
	cfg.timeout = time.Hour
	client := cancel.NewToken(t.Context())
	got := start(t, cfg, first, second).getLater(client)
	receive(t, first.entered)
	receive(t, second.entered)

	client.Cancel(nil)
	assert.Contains(t, receive(t, got), "context canceled")
	assert.Equal(t, "a", receive(t, first.canceled))
	assert.Equal(t, "a", receive(t, second.canceled))
}

func TestRequestsShareOneFetch(t *testing.T) {
	backend := newGatedBackend()
	r := start(t, testConfig(), backend)
	var wg sync.WaitGroup
	var answered atomic.Int32
	for range 20 {
		wg.Go(func() {
			if r.get(t.Context(), "/docs/a") == "200 opened" {
				answered.Add(1)
			}
		})
	}
	receive(t, backend.entered)
	close(backend.open)
	wg.Wait()
	assert.EqualValues(t, 20, answered.Load())
	assert.Empty(t, backend.entered)
}

func TestCacheIsBounded(t *testing.T) {
	s := newStore(testConfig())
	for i := range 2 * maxCached {
		s.addToCache(fmt.Sprint(i), "")
	}
	assert.Len(t, s.cache, maxCached)
}

func TestSlowRequestGetsA503(t *testing.T) {
	cfg := testConfig()
	var log strings.Builder
	cfg.timeout, cfg.service.Logger = 500*time.Millisecond, slog.New(slog.NewTextHandler(&log, nil))
	r := start(t, cfg, newGatedBackend())
	assert.Equal(t, "503 Service Unavailable", r.get(t.Context(), "/docs/a"))
	require.NoError(t, r.stop())
	assert.Regexp(t, "msg=request .* canceled.*=.*deadline exceeded", log.String())
}

func TestShutdownLetsARequestFinish(t *testing.T) {
	backend := newGatedBackend()
	r := start(t, testConfig(), backend)
	got := r.getLater(t.Context())
	receive(t, backend.entered)

	r.signal.Cancel(nil)
	require.Eventually(t, func() bool { return !strings.HasPrefix(r.get(t.Context(), "/"), "404 ") }, testTimeout, time.Millisecond)
	close(backend.open)
	assert.Equal(t, "200 opened", receive(t, got))
	assert.NoError(t, r.stop())
}

func TestShutdownCancelsWhatOutlastsTheGrace(t *testing.T) {
	backend := newGatedBackend()
	cfg := testConfig()
	cfg.service.Grace, cfg.service.StuckAfter = 10*time.Millisecond, testTimeout
	r := start(t, cfg, backend)
	got := r.getLater(t.Context())
	receive(t, backend.entered)

	require.ErrorIs(t, r.stop(), cancel.ErrGraceExpired)
	assert.NotContains(t, receive(t, got), "200 ")
	assert.Equal(t, "a", receive(t, backend.canceled))
}

func TestRunStopsItsOwnBackends(t *testing.T) {
	testutil.NoLeaks(t)
	cfg := testConfig()
	r := start(t, cfg)
	assert.Equal(t, "200 This is a.\n", r.get(t.Context(), "/docs/a"))
	require.NoError(t, r.stop())
	assert.ErrorContains(t, service.Run(t.Context(), cfg.service, components(service.TCP("127.0.0.1"), cfg)...), "missing port")
}
