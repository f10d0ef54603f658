package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"strings"
	"sync"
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

const goodbye = "* the server is shutting down"

// A server is a running chat. Its log may be read once it has stopped.
type server struct {
	*future.Task[struct{}]
	dial func(context.Context) (net.Conn, error)
	log  strings.Builder
}

func relaxedConfig() config {
	return config{heartbeat: time.Hour, idle: 24 * time.Hour, writeTimeout: time.Hour, grace: 5 * time.Second, backlog: 1024}
}

func start(ctx context.Context, t testing.TB, cfg config) *server {
	l, dial := testutil.NewListener()
	return startOn(ctx, t, cfg, l, dial)
}

func startOn(ctx context.Context, t testing.TB, cfg config, l net.Listener, dial func(context.Context) (net.Conn, error)) *server {
	s := &server{dial: dial}
	cfg.log = slog.New(slog.NewTextHandler(&s.log, nil))
	cfg.listen = func(context.Context) (net.Listener, error) { return l, nil }
	// The task must run even under a done context, to close l.
	s.Task = future.Go(context.WithoutCancel(ctx), future.Void(func(own context.Context) error {
		defer l.Close()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(own, stop)()
		return service.Run(ctx, service.Config{Grace: cfg.grace, Logger: cfg.log}, service.Component{Name: "chat", Run: cfg.serve})
	}))
	t.Cleanup(s.Stop)
	return s
}

func (s *server) shutDown(t testing.TB) {
	s.Abort(nil)
	_, err := s.Await(t.Context())
	require.NoError(t, err)
}

type guest struct {
	net.Conn
	lines *bufio.Scanner
}

func (s *server) join(t testing.TB) guest {
	conn, err := s.dial(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	g := guest{conn, bufio.NewScanner(conn)}
	require.Contains(t, g.next(t), "* welcome, guest")
	return g
}

func (g guest) say(t testing.TB, text string) {
	_, err := io.WriteString(g, text)
	assert.NoError(t, err)
}

func (g guest) next(t testing.TB) string {
	t.Helper()
	require.True(t, g.lines.Scan(), g.lines.Err())
	return g.lines.Text()
}

// rest reads until the server hangs up, and then does the same.
func (g guest) readRemaining() (lines []string) {
	defer g.Close()
	for g.lines.Scan() {
		lines = append(lines, g.lines.Text())
	}
	return lines
}

func TestEveryoneHearsWholeLinesAsPlainText(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := start(ctx, t, relaxedConfig())
		ann, bob, gone := s.join(t), s.join(t), s.join(t)
		gone.say(t, "never finis")
		gone.Close()
		ann.say(t, "héllo\r\n\n"+strings.Repeat("x", maxLine+1)+"\n\x1b[2J\rguest2: forged\n")
		require.Equal(t, "guest1: héllo", ann.next(t))
		require.Equal(t, "* not sent: a line may have 4096 bytes", ann.next(t))
		require.Equal(t, "guest1: héllo", bob.next(t))
		require.Equal(t, "guest1: \ufffd[2J\ufffdguest2: forged", bob.next(t))
		s.Abort(nil)
		require.Equal(t, []string{goodbye}, bob.readRemaining())
	})
}

func TestAHeartbeatDoesNotBreakALineAndSilenceDisconnects(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		cfg := relaxedConfig()
		cfg.heartbeat, cfg.idle = 40*time.Second, time.Minute
		g := start(ctx, t, cfg).join(t)
		g.say(t, "half a ")
		require.Equal(t, "* ping", g.next(t))
		g.say(t, "line\n")
		require.Equal(t, []string{"guest1: half a line", "* ping", "* idle for too long; goodbye"}, g.readRemaining())
	})
}

func TestASlowClientIsDroppedAndHoldsUpNobody(t *testing.T) {
	for name, limit := range map[string]func(*config){
		"backlog":  func(cfg *config) { cfg.backlog = 8 },
		"patience": func(cfg *config) { cfg.writeTimeout = time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				cfg := relaxedConfig()
				limit(&cfg)
				s := start(ctx, t, cfg)
				talker, slow := s.join(t), s.join(t)
				text, began := strings.Repeat("x", maxLine), time.Now()
				for range 500 {
					talker.say(t, text+"\n")
					require.Equal(t, "guest1: "+text, talker.next(t))
				}
				require.LessOrEqual(t, time.Since(began), 500*linePause)
				time.Sleep(time.Second)
				require.Less(t, len(slow.readRemaining()), 500)
				s.shutDown(t)
				require.Regexp(t, "dropped guest2: .*too slow", s.log.String())
			})
		})
	}
}

func TestShutdownAtAnyPointEndsWithAGoodbye(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		s := start(ctx, t, relaxedConfig())
		conn, err := s.dial(t.Context())
		if err != nil {
			return // it had already stopped listening
		}
		g := guest{conn, bufio.NewScanner(conn)}
		go func() { _, _ = io.WriteString(g, "hello\n") }()
		time.AfterFunc(time.Second, func() { s.Abort(nil) })
		if lines := g.readRemaining(); len(lines) > 0 {
			require.Equal(t, goodbye, lines[len(lines)-1])
		}
		s.Abort(nil)
		if _, err := s.Await(t.Context()); err != nil {
			require.ErrorIs(t, err, context.Canceled)
			require.Empty(t, s.log.String(), "only a service that never started may fail")
		}
	})
}

// A smallBufferListener keeps the kernel from hiding a stalled client.
type smallBufferListener struct{ net.Listener }

func (l smallBufferListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		err = conn.(*net.TCPConn).SetWriteBuffer(4096)
	}
	return conn, err
}

func TestAThousandClientsLeaveNothingBehind(t *testing.T) {
	testutil.NoLeaks(t)
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what the server forgot
	descriptors := func() int {
		open, _ := os.ReadDir("/dev/fd") // none are counted where there is no such folder
		return len(open)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	before := descriptors() - 1

	// The grace period is long enough for a busy machine.
	cfg := relaxedConfig()
	cfg.grace = time.Minute
	s := startOn(t.Context(), t, cfg, smallBufferListener{l}, func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String())
	})
	var healthy, stalled []guest
	for i := range 1000 {
		switch g := s.join(t); i % 10 {
		case 1:
			g.say(t, "stalls in mid-li")
			stalled = append(stalled, g)
		case 2:
			require.NoError(t, g.Conn.(*net.TCPConn).SetLinger(0))
			fallthrough
		case 3:
			g.say(t, "vanishes in mid-li")
			g.Close()
		default:
			healthy = append(healthy, g)
		}
	}

	talker := healthy[0]
	var want []string
	for i := range 20 {
		want = append(want, fmt.Sprintf("guest1: %d %s", i, strings.Repeat("x", 500)))
	}
	want = append(want, goodbye)
	var listeners sync.WaitGroup
	for _, g := range healthy[1:] {
		listeners.Go(func() { assert.Equal(t, want, g.readRemaining()) })
	}
	for _, line := range want[:len(want)-1] {
		talker.say(t, strings.TrimPrefix(line, "guest1: ")+"\n")
		require.Equal(t, line, talker.next(t))
	}
	s.shutDown(t)
	listeners.Wait()

	for _, g := range append(stalled, talker) {
		g.Close()
	}
	require.LessOrEqual(t, descriptors(), max(0, before))
}

func TestShutdownCutsOffAStalledClientAfterTheGrace(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		cfg := relaxedConfig()
		s := start(ctx, t, cfg)
		stalled := s.join(t)
		stalled.say(t, strings.Repeat(strings.Repeat("x", maxLine)+"\n", 20)) // more echo than the connection holds
		time.Sleep(time.Second)
		began := time.Now()
		s.Abort(nil)
		_, err := s.Await(ctx)
		require.ErrorIs(t, err, cancel.ErrGraceExpired)
		require.Equal(t, cfg.grace, time.Since(began))
	})
}

func TestBadSettingsAreRefused(t *testing.T) {
	cfg := relaxedConfig()
	cfg.listen = service.TCP("127.0.0.1:no-such-port")
	require.ErrorContains(t, cfg.serve(t.Context(), func() {}), "no-such-port")
	require.NoError(t, cfg.check(nil))
	require.ErrorContains(t, cfg.check([]string{":4000"}), "give the address with -addr")
	cfg.heartbeat = 0
	require.ErrorContains(t, cfg.check(nil), "must be positive")
}
