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
	errTimedOut     = errors.New("soak: the episode timed out")
	errRandomCancel = errors.New("soak: canceled at random")
	errInjected     = errors.New("soak: injected failure")
)

// An episode is one run of a scenario. Its goroutines share it.
type episode struct {
	*environment
	name string

	episodeMu sync.Mutex
	rand      *rand.Rand // guarded by episodeMu
	ledgers   []*ledger  // guarded by episodeMu
	sockets   []net.Conn // guarded by episodeMu
}

func (e *episode) failf(format string, args ...any) {
	e.environment.failf("%s: %s", e.name, fmt.Sprintf(format, args...))
}

// checkError reports whether err is nil. It fails the run if err is not nil and
// matches none of the allowed errors.
func (e *episode) checkError(what string, err error, allowed ...error) bool {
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
	e.episodeMu.Lock()
	defer e.episodeMu.Unlock()
	return e.rand.IntN(n)
}

func (e *episode) oneIn(n int) bool { return e.intN(n) == 0 }

func (e *episode) shortDuration() time.Duration { return time.Duration(e.intN(300)) * time.Microsecond }

// maybeDelay returns at once, yields the processor or sleeps briefly, at random.
// It returns an error if ctx is canceled.
func (e *episode) maybeDelay(ctx context.Context) error {
	switch e.intN(8) {
	case 0:
		return cancel.Sleep(ctx, e.shortDuration())
	case 1, 2:
		runtime.Gosched()
	}
	return cancel.Check(ctx)
}

// maybeFail calls maybeDelay, and then, in one of n calls on average, returns
// errInjected or panics with it.
func (e *episode) maybeFail(ctx context.Context, n int) error {
	if err := e.maybeDelay(ctx); err != nil || !e.oneIn(n) {
		return err
	}
	if e.oneIn(2) {
		e.count("panics", 1)
		panic(errInjected)
	}
	e.count("failures", 1)
	return errInjected
}

// randomlyCanceled returns a context that is already canceled, will be canceled
// soon, or will not be until the returned function is called. It chooses at random
// among the ways to cancel one. The cause is always errRandomCancel.
func (e *episode) randomlyCanceled(parent context.Context) (context.Context, func()) {
	token, cancelWith := e.cancelable(parent)
	end := func() { cancelWith(errRandomCancel) }
	switch e.intN(8) {
	case 0:
		end()
	case 1, 2:
		go end()
	case 3:
		ctx, stop := context.WithTimeoutCause(token, e.shortDuration(), errRandomCancel)
		return ctx, func() { stop(); end() }
	case 4:
		go end()
		return cancel.Merge(parent, token)
	case 5:
		timer := time.AfterFunc(e.shortDuration(), end)
		return token, func() { timer.Stop(); end() }
	}
	return token, end
}

// cancelable returns a Token or, more often because it is quicker, a standard context.
func (e *episode) cancelable(parent context.Context) (context.Context, context.CancelCauseFunc) {
	if e.oneIn(4) {
		token := cancel.NewToken(parent)
		return token, token.Cancel
	}
	return context.WithCancelCause(parent)
}

// retryCanceled repeats a call, with randomly canceled contexts, until it is not
// canceled. A canceled wait has no effect, so that must be equivalent to calling
// it once.
func retryCanceled[T any](ctx context.Context, e *episode, call future.Func[T]) (T, error) {
	for {
		callCtx, stop := e.randomlyCanceled(ctx)
		beganLive := callCtx.Err() == nil
		v, err := call(callCtx)
		ended := callCtx.Err()
		stop()
		if ctx.Err() != nil || ended == nil || !errors.Is(err, ended) && !errors.Is(err, errRandomCancel) {
			return v, err
		}
		if !errors.Is(err, ended) || !errors.Is(err, errRandomCancel) {
			e.failf("the error %q does not match both %q and its cause", err, ended)
		}
		e.count(canceledWaits, 1)
		if beganLive {
			e.count(canceledWaits+" that began with a live context", 1)
		}
	}
}

func (e *episode) retryCanceled(ctx context.Context, call func(context.Context) error) error {
	_, err := retryCanceled(ctx, e, future.Void(call))
	return err
}

// catchPanic calls fn. If fn panics with a *future.PanicError, catchPanic returns
// it as the error.
func catchPanic(fn func() error) (err error) {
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

// trackAndMaybeWrap records that conn must be closed by the end of the episode.
// Counting descriptors would miss a socket that a finalizer has closed. Half of
// the time it hides the type of conn in a wrapper, which keeps package stream from
// using its fast paths.
func (e *episode) trackAndMaybeWrap(conn net.Conn) net.Conn {
	e.episodeMu.Lock()
	e.sockets = append(e.sockets, conn)
	e.episodeMu.Unlock()
	if e.oneIn(2) {
		return struct{ net.Conn }{conn}
	}
	return conn
}

// A ledger checks that by the end of the episode each id was opened as often as it
// was closed. The close may come first, since a receiver can record a value before
// its sender does.
type ledger struct {
	e    *episode
	what string

	mu      sync.Mutex
	balance map[int]int // opens minus closes, by id; guarded by mu
}

func (e *episode) ledger(what string) *ledger {
	e.episodeMu.Lock()
	defer e.episodeMu.Unlock()
	l := &ledger{e: e, what: what, balance: make(map[int]int)}
	e.ledgers = append(e.ledgers, l)
	return l
}

// openNew opens and returns an id that the run has not used before.
func (l *ledger) openNew() int { return l.open(int(l.e.ids.Add(1))) }

func (l *ledger) open(id int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.balance[id]++
	return id
}

func (l *ledger) close(id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.balance[id]--
}

func (l *ledger) discard(id int) {
	l.e.count("values discarded", 1)
	l.close(id)
}

func (l *ledger) verify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.e.count("values accounted for", len(l.balance))
	for id, balance := range l.balance {
		if balance > 0 {
			l.e.failf("%s %d was lost", l.what, id)
		} else if balance < 0 {
			l.e.failf("%s %d was repeated", l.what, id)
		}
	}
}
