package soak

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

var (
	errStuck     = errors.New("soak: the episode ran out of patience")
	errWhim      = errors.New("soak: canceled on a whim")
	errOnPurpose = errors.New("soak: failed on purpose")
)

// An episode is one run of a scenario. Its goroutines share it.
type episode struct {
	*world
	name string

	own     sync.Mutex
	rand    *rand.Rand // guarded by own
	ledgers []*ledger  // guarded by own
	sockets []net.Conn // guarded by own
}

func (e *episode) failf(format string, args ...any) {
	e.world.failf("%s: %s", e.name, fmt.Sprintf(format, args...))
}

// expect fails the run unless err is nil or matches one of the allowed.
func (e *episode) expect(what string, err error, allowed ...error) bool {
	for _, target := range allowed {
		if errors.Is(err, target) {
			return false
		}
	}
	if err != nil {
		e.failf("%s: %v", what, err)
	}
	return err == nil
}

func (e *episode) intN(n int) int {
	e.own.Lock()
	defer e.own.Unlock()
	return e.rand.IntN(n)
}

func (e *episode) oneIn(n int) bool { return e.intN(n) == 0 }

func (e *episode) moment() time.Duration { return time.Duration(e.intN(300)) * time.Microsecond }

// dawdle takes no time, a turn of the scheduler, or a moment.
func (e *episode) dawdle(ctx context.Context) error {
	switch e.intN(8) {
	case 0:
		return cancel.Sleep(ctx, e.moment())
	case 1, 2:
		runtime.Gosched()
	}
	return cancel.Check(ctx)
}

// misbehave dawdles, and then once in n times fails or panics.
func (e *episode) misbehave(ctx context.Context, n int) error {
	if err := e.dawdle(ctx); err != nil || !e.oneIn(n) {
		return err
	}
	if e.oneIn(2) {
		e.count("panics", 1)
		panic(errOnPurpose)
	}
	e.count("failures", 1)
	return errOnPurpose
}

// fickle returns a context that has ended, will soon, or will not, by each of
// the ways in which that can happen. Its cause is errWhim.
func (e *episode) fickle(parent context.Context) (context.Context, func()) {
	token := cancel.NewToken(parent)
	end := func() { token.Cancel(errWhim) }
	switch e.intN(8) {
	case 0:
		end()
	case 1, 2:
		go end()
	case 3:
		ctx, stop := context.WithTimeoutCause(token, e.moment(), errWhim)
		return ctx, func() { stop(); end() }
	case 4:
		go end()
		return cancel.Merge(parent, token)
	case 5:
		timer := time.AfterFunc(e.moment(), end)
		return token, func() { timer.Stop(); end() }
	}
	return token, end
}

// persist makes a call under fickle contexts until it is not canceled. By the
// rules, that is the same as making it once.
func persist[T any](ctx context.Context, e *episode, call future.Func[T]) (T, error) {
	for {
		fickle, stop := e.fickle(ctx)
		v, err := call(fickle)
		ended := fickle.Err()
		stop()
		if ctx.Err() != nil || ended == nil || !errors.Is(err, ended) && !errors.Is(err, errWhim) {
			return v, err
		}
		if !errors.Is(err, ended) || !errors.Is(err, errWhim) {
			e.failf("the error %q does not match both %q and its cause", err, ended)
		}
		e.count("canceled waits", 1)
	}
}

func (e *episode) persist(ctx context.Context, call func(context.Context) error) error {
	_, err := persist(ctx, e, future.Void(call))
	return err
}

// caught calls fn, and returns a panic that Belay passed on as an error.
func caught(fn func() error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			p, ok := recovered.(*future.PanicError)
			if !ok {
				panic(recovered)
			}
			err = p
		}
	}()
	return fn()
}

// disguise may hide a socket's type, which takes package stream off its fast
// paths. It also notes that the socket must be closed by the episode's end: a
// count of descriptors would miss one that a finalizer has closed.
func (e *episode) disguise(conn net.Conn) net.Conn {
	e.own.Lock()
	e.sockets = append(e.sockets, conn)
	e.own.Unlock()
	if e.oneIn(2) {
		return struct{ net.Conn }{conn}
	}
	return conn
}

// A ledger checks that by the end of the episode each id was opened as often as
// it was closed. Either may come first, since a receiver can beat a sender to it.
type ledger struct {
	e    *episode
	what string

	mu   sync.Mutex
	owed map[int]int // guarded by mu
}

func (e *episode) ledger(what string) *ledger {
	e.own.Lock()
	defer e.own.Unlock()
	l := &ledger{e: e, what: what, owed: make(map[int]int)}
	e.ledgers = append(e.ledgers, l)
	return l
}

// fresh opens an id that the run has not seen before.
func (l *ledger) fresh() int { return l.open(int(l.e.ids.Add(1))) }

func (l *ledger) open(id int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed[id]++
	return id
}

func (l *ledger) close(id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.owed[id]--
}

func (l *ledger) discard(id int) {
	l.e.count("values discarded", 1)
	l.close(id)
}

func (l *ledger) balance() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.e.count("values accounted for", len(l.owed))
	for id, owed := range l.owed {
		if owed > 0 {
			l.e.failf("%s %d was lost", l.what, id)
		} else if owed < 0 {
			l.e.failf("%s %d was repeated", l.what, id)
		}
	}
}
