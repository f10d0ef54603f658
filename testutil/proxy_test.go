package testutil_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// serveTCP starts a server that calls handle for each connection, and returns its
// address. handle must return when the client closes.
func serveTCP(t testing.TB, handle func(net.Conn)) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer conn.Close()
				handle(conn)
			})
		}
	})
	t.Cleanup(func() {
		assert.NoError(t, l.Close())
		wg.Wait()
	})
	return l.Addr().String()
}

func echo(conn net.Conn) { _, _ = io.Copy(conn, conn) }

// dial connects to p until t ends.
func dial(t testing.TB, p *testutil.Proxy) *net.TCPConn {
	conn, err := net.Dial("tcp", p.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// roundTrip sends one byte and waits for one. It is not an await point.
func roundTrip(t testing.TB, conn net.Conn) {
	_, err := conn.Write([]byte{1})
	require.NoError(t, err)
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err)
}

// A store is an HTTP server behind a proxy, which records the path of each request.
type store struct {
	proxy  *testutil.Proxy
	url    string
	client *http.Client
	lastID atomic.Int64
	paths  sync.Map
}

func newStore(t testing.TB, start func(*httptest.Server)) *store {
	s := &store{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		s.paths.Store(r.URL.Path, true)
	}))
	start(server)
	t.Cleanup(server.Close)
	addr := server.Listener.Addr().String()
	s.proxy, s.client = testutil.NewProxy(t, addr), server.Client()
	s.url = strings.Replace(server.URL, addr, s.proxy.Addr(), 1)
	return s
}

// put sends a new path, and reports whether the server has it afterward.
func (s *store) put(ctx context.Context) (stored bool, err error) {
	path := fmt.Sprint("/", s.lastID.Add(1))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+path, nil)
	if err != nil {
		return false, err
	}
	resp, err := s.client.Do(req)
	if err == nil {
		err = resp.Body.Close()
	}
	_, stored = s.paths.Load(path)
	return stored, err
}

func (s *store) failIfAFailedPutIsStored(t testing.TB, ctx context.Context) {
	if stored, err := s.put(ctx); err != nil && stored {
		t.Errorf("stored despite %v", err)
	}
}

func TestThroughFindsAnErrorForWhatWasStored(t *testing.T) {
	for name, start := range map[string]func(*httptest.Server){
		"plain": (*httptest.Server).Start,
		"TLS":   (*httptest.Server).StartTLS,
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t, start)
			report := testutil.Survey(t, s.failIfAFailedPutIsStored, testutil.Through(s.proxy))
			assert.Contains(t, failedPoints(report), "proxy1#1,reply")
			assert.NotContains(t, failureKinds(report), "leak", "an idle connection is not a leak")
		})
	}
}

func TestThroughCancelsOnEitherSideOfTheServer(t *testing.T) {
	var served atomic.Int64
	p := testutil.NewProxy(t, serveTCP(t, func(conn net.Conn) {
		for r := bufio.NewScanner(conn); r.Scan(); {
			served.Add(1)
			_, _ = io.WriteString(conn, "ok\n")
		}
	}))
	conn := dial(t, p)
	replies := bufio.NewScanner(conn)
	var servedAtCancel []int64
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		served.Store(0)
		seen := make(chan int64, 1)
		stop := context.AfterFunc(ctx, func() { seen <- served.Load() })
		for range 2 {
			_, _ = io.WriteString(conn, "one request ")
			_, _ = io.WriteString(conn, "in two writes\n")
			require.True(t, replies.Scan(), "the bytes go on")
		}
		if !stop() {
			servedAtCancel = append(servedAtCancel, <-seen)
		}
	}, testutil.Through(p))
	assert.Equal(t, []int64{0, 1, 1, 2}, servedAtCancel)
	assert.Zero(t, report.Skipped)
}

func TestThroughNumbersItsProxies(t *testing.T) {
	addr := serveTCP(t, echo)
	first, second := testutil.NewProxy(t, addr), testutil.NewProxy(t, addr)
	a, b := dial(t, first), dial(t, second)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		roundTrip(t, b)
		roundTrip(t, a)
		roundTrip(t, b)
		failIfCanceled(t, ctx)
	}, testutil.Through(first), testutil.Through(second), testutil.Through(first))
	assert.ElementsMatch(t, []string{
		"proxy1#1,request", "proxy1#1,reply", "proxy2#1,request", "proxy2#1,reply", "proxy2#2,request", "proxy2#2,reply",
	}, failedPoints(report))
}

func TestAHeldReplyWaitsForAnExchangeOnASecondConnection(t *testing.T) {
	p := testutil.NewProxy(t, serveTCP(t, echo))
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var reacted atomic.Bool
		done := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			defer close(done)
			roundTrip(t, dial(t, p))
			reacted.Store(true)
		})
		roundTrip(t, dial(t, p))
		if !stop() {
			assert.True(t, reacted.Load())
			<-done
		}
	}, testutil.Through(p))
	assert.Equal(t, 5, report.Runs)
}

// greetAndPing speaks first, and pings before it answers.
func greetAndPing(conn net.Conn) {
	r := bufio.NewScanner(conn)
	for _, line := range []string{"hello\n", "ping\n", "bye\n"} {
		_, _ = io.WriteString(conn, line)
		if line == "bye\n" || !r.Scan() {
			return
		}
	}
}

// openConversation returns a function that reads a line from greetAndPing, and
// answers it. With loses, it drops a line that arrives after a cancel.
func openConversation(p *testutil.Proxy, loses bool) func(testing.TB, context.Context) future.Func[string] {
	return func(t testing.TB, _ context.Context) future.Func[string] {
		conn := dial(t, p)
		r := stream.NewReader(conn)
		t.Cleanup(func() { _ = r.Close() })
		return func(ctx context.Context) (string, error) {
			readCtx := ctx
			if loses {
				readCtx = t.Context()
			}
			line, err := r.ReadLine(readCtx)
			if err == nil && string(line) != "bye" {
				_, err = io.WriteString(conn, "ok\n")
			}
			if loses && context.Cause(ctx) != nil {
				return "", context.Cause(ctx)
			}
			return string(line), err
		}
	}
}

func TestResumesGoesThroughTheProxiesOfItsTest(t *testing.T) {
	p := testutil.NewProxy(t, serveTCP(t, greetAndPing))
	t.Run("subtest", func(t *testing.T) {
		testutil.Resumes(t, []string{"hello", "ping", "bye"}, openConversation(p, false))
	})
}

func TestResumesFindsAValueLostWhileBytesAreHeld(t *testing.T) {
	out := failsInChild(t, func() {
		p := testutil.NewProxy(t, serveTCP(t, greetAndPing))
		testutil.Resumes(t, []string{"hello", "ping", "bye"}, openConversation(p, true))
	})
	assert.Contains(t, out, `value 2 of 3 is "bye", want "ping"`)
	assert.Contains(t, out, "canceled while proxy1 held request 1")
}

func TestATurnIsReplayedOnAWarmConnection(t *testing.T) {
	out := failsInChild(t, func() {
		s := newStore(t, (*httptest.Server).StartTLS)
		testutil.Explore(t, s.failIfAFailedPutIsStored, testutil.Through(s.proxy))
	}, "BELAY_POINT=proxy1#1,reply")
	assert.Contains(t, out, "canceled while proxy1 held reply 1")
	assert.Contains(t, out, "stored despite")
	assert.Contains(t, out, "replay: BELAY_POINT='proxy1#1,reply'")
}

func TestATurnThatDoesNotComeAgainIsSkipped(t *testing.T) {
	runs := 0
	p := testutil.NewProxy(t, serveTCP(t, echo))
	conn := dial(t, p)
	report := testutil.Explore(t, func(t testing.TB, _ context.Context) {
		roundTrip(t, conn)
		if runs++; runs <= 2 {
			roundTrip(t, conn)
		}
	}, testutil.Through(p))
	assert.Equal(t, 2, report.Skipped)
}

func TestAProxyRelaysEverythingAndAHalfClose(t *testing.T) {
	conn := dial(t, testutil.NewProxy(t, serveTCP(t, echo)))
	want := strings.Repeat("0123456789", 100_000)
	go func() {
		_, _ = io.WriteString(conn, want)
		_ = conn.CloseWrite()
	}()
	got, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestAProxyClosesWithItsTest(t *testing.T) {
	addr := serveTCP(t, echo)
	var conn net.Conn
	t.Run("owner", func(t *testing.T) {
		var err error
		conn, err = net.Dial("tcp", testutil.NewProxy(t, addr).Addr())
		require.NoError(t, err)
		roundTrip(t, conn)
	})
	defer conn.Close()
	_, err := conn.Read(make([]byte, 1))
	assert.Error(t, err)
}

func TestAClosedProxyCannotBeExplored(t *testing.T) {
	out := failsInChild(t, func() {
		var p *testutil.Proxy
		addr := serveTCP(t, echo)
		t.Run("owner", func(t *testing.T) { p = testutil.NewProxy(t, addr) })
		testutil.Explore(t, func(testing.TB, context.Context) {}, testutil.Through(p))
	})
	assert.Contains(t, out, "it was closed when the test that made it ended")
}

func TestMisuseOfAProxyIsExplained(t *testing.T) {
	assert.PanicsWithValue(t, "testutil.Through: p is nil", func() { testutil.Through(nil) })
	addr := serveTCP(t, echo)
	assert.Contains(t, failureMessage(t, func(t testing.TB, _ context.Context) { testutil.NewProxy(t, addr) }), "needs RealTime")
	for _, target := range []string{"", "localhost", "http://" + addr} {
		report := testutil.Survey(t, func(t testing.TB, _ context.Context) { testutil.NewProxy(t, target) }, testutil.RealTime())
		require.Len(t, report.Failures, 1)
		assert.Contains(t, report.Failures[0].Message, "must be a host and a port")
	}
}
