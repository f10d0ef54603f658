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

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
)

// dialEvery keeps the sockets in TIME_WAIT, which lasts a minute on Linux, under
// 10,000, of some 28,000 ports.
const dialEvery = 6 * time.Millisecond

// A world is what the episodes share.
type world struct {
	seed   uint64
	scope  *future.Scope // owns the frame server's connections and the web handlers
	cpu    *pool.Pool
	flight future.Flight[int, int]
	flying [4]atomic.Int32 // runs under way, by key
	lock   cancel.Mutex
	locked int // guarded by lock, which only the race detector and shared can tell
	frames *frameServer
	web    *webServer

	pace *time.Ticker
	ids  atomic.Int64

	mu     sync.Mutex
	counts map[string]int // guarded by mu
	faults []error        // guarded by mu
}

func newWorld(seed uint64) *world {
	w := &world{seed: seed, counts: make(map[string]int), pace: time.NewTicker(dialEvery)}
	w.scope = future.NewScope(context.Background(), future.OnError(func(err error) { w.failf("in the scope: %v", err) }))
	w.cpu = pool.New(pool.Config{Workers: 3, Queue: 8, Slice: 50 * time.Microsecond})
	w.frames, w.web = newFrameServer(w), newWebServer(w)
	return w
}

// close shuts down without canceling, so that work which is stuck shows.
func (w *world) close() {
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	w.pace.Stop()
	if err := errors.Join(w.web.close(), w.frames.close(), w.scope.Shutdown(ctx), w.cpu.Shutdown(ctx)); err != nil {
		w.failf("shutting down: %v", err)
	}
	if stats := w.cpu.Stats(); stats.Running+stats.Queued > 0 {
		w.failf("the pool is not empty: %+v", stats)
	}
}

func (w *world) count(what string, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what] += n
}

func (w *world) failf(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.faults) < 20 {
		w.faults = append(w.faults, fmt.Errorf(format, args...))
	}
}

func (w *world) err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return errors.Join(w.faults...)
}

func (w *world) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var b strings.Builder
	for _, what := range slices.Sorted(maps.Keys(w.counts)) {
		fmt.Fprintf(&b, "%10d %s\n", w.counts[what], what)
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

// dial waits its turn, and connects to one of the run's own listeners.
func (w *world) dial(ctx context.Context, addr net.Addr) (*net.TCPConn, error) {
	if err := sel.Select(ctx, sel.Recv(w.pace.C, func(time.Time, bool) error { return nil })); err != nil {
		return nil, err
	}
	w.count("connections", 1)
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// play runs one episode.
func (w *world) play(name string, n uint64, fn scenario) {
	e := &episode{world: w, name: fmt.Sprintf("%s %#x", name, n), rand: rand.New(rand.NewPCG(w.seed, n))}
	ctx, stop := context.WithTimeoutCause(context.Background(), patience, errStuck)
	defer stop()
	fn(pool.WithClient(ctx, e.name), e)
	if ctx.Err() != nil {
		e.failf("%v", errStuck)
	}
	for _, l := range e.ledgers {
		l.balance()
	}
	for _, conn := range e.sockets {
		if conn.Close() == nil {
			e.failf("a socket was left open")
		}
	}
	w.count("episodes", 1)
}
