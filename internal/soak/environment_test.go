package soak

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
)

// dialInterval limits the sockets in TIME_WAIT to 10,000. On Linux that state
// lasts a minute, and there are about 28,000 ports.
const dialInterval = 6 * time.Millisecond

// canceledWaits names the count of calls that a random cancel ended, and that were
// then repeated.
const canceledWaits = "canceled waits"

// An environment holds what all the episodes of a run share.
type environment struct {
	seed        uint64
	scope       *future.Scope // owns the frame server's connections and the web handlers
	cpu         *pool.Pool
	flight      future.Flight[int, int]
	activeRuns  [4]atomic.Int32 // the runs of flight in progress, by key
	lock        cancel.Mutex
	lockedCount int // guarded by lock; flightAndMutex checks that it is
	frames      *frameServer
	web         *webServer

	dialTicker *time.Ticker
	ids        atomic.Int64

	mu       sync.Mutex
	counts   map[string]int         // guarded by mu
	failures []error                // guarded by mu
	markers  []weak.Pointer[marker] // guarded by mu
}

func newEnvironment(seed uint64) *environment {
	env := &environment{seed: seed, counts: make(map[string]int), dialTicker: time.NewTicker(dialInterval)}
	env.scope = future.NewScope(context.Background(), future.OnError(func(err error) { env.failf("in the scope: %v", err) }))
	env.cpu = pool.New(pool.Config{Workers: 3, Queue: 8, Slice: 50 * time.Microsecond})
	env.frames, env.web = newFrameServer(env), newWebServer(env)
	return env
}

// close shuts everything down without canceling it, so that work which is stuck
// fails the run.
func (env *environment) close() {
	ctx, stop := context.WithTimeout(context.Background(), hangTimeout)
	defer stop()
	env.dialTicker.Stop()
	if err := errors.Join(env.web.close(), env.frames.close(), env.scope.Shutdown(ctx), env.cpu.Shutdown(ctx)); err != nil {
		env.failf("shutting down: %v", err)
	}
	if stats := env.cpu.Stats(); stats.Running+stats.Queued > 0 {
		env.failf("the pool is not empty: %+v", stats)
	}
}

func (env *environment) count(what string, n int) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.counts[what] += n
}

func (env *environment) counted(what string) int {
	env.mu.Lock()
	defer env.mu.Unlock()
	return env.counts[what]
}

func (env *environment) failf(format string, args ...any) {
	env.mu.Lock()
	defer env.mu.Unlock()
	if len(env.failures) < 20 {
		env.failures = append(env.failures, fmt.Errorf(format, args...))
	}
}

func (env *environment) err() error {
	env.mu.Lock()
	defer env.mu.Unlock()
	return errors.Join(env.failures...)
}

func (env *environment) String() string {
	env.mu.Lock()
	defer env.mu.Unlock()
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(env.counts)) {
		fmt.Fprintf(&b, "%10d %s\n", env.counts[what], what)
	}
	return b.String()
}

func listen() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	return l
}

// dial waits for the next tick of dialTicker, and connects to one of the run's own
// listeners.
func (env *environment) dial(ctx context.Context, addr net.Addr) (*net.TCPConn, error) {
	if err := sel.Select(ctx, sel.Recv(env.dialTicker.C, func(time.Time, bool) error { return nil })); err != nil {
		return nil, err
	}
	env.count("connections", 1)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// runEpisode runs a scenario once, and checks its ledgers and sockets.
func (env *environment) runEpisode(name string, n uint64, fn scenario) {
	e := &episode{environment: env, name: fmt.Sprintf("%s %#x", name, n), rand: rand.New(rand.NewPCG(env.seed, n))}
	ctx, stop := context.WithTimeoutCause(context.Background(), hangTimeout, errTimedOut)
	defer stop()
	fn(pool.WithClient(ctx, e.name), e)
	if ctx.Err() != nil {
		e.failf("%v", errTimedOut)
	}
	for _, l := range e.ledgers {
		l.verify()
	}
	for _, conn := range e.sockets {
		if conn.Close() == nil {
			e.failf("a socket was left open")
		}
	}
	env.count("episodes", 1)
}
