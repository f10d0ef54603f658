package soak

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

// nextOrSelect pulls one value from s, with either Next or a select.
func nextOrSelect(ctx context.Context, e *episode, s *stream.Stream[int]) (got int, err error) {
	if e.oneIn(2) {
		return s.Next(ctx)
	}
	err = sel.Select(ctx, sel.On(s, func(v int, err error) error {
		got = v
		return err
	}))
	return got, err
}

// blockingSource pulls values in order from FromBlocking, and then closes or abandons
// the stream during a receive. That receive's value must reach the discard hook.
func blockingSource(ctx context.Context, e *episode) {
	values, n := e.ledger("value"), e.intN(20)
	released, discarded := make(chan struct{}), future.NewPromise[int]()
	release := sync.OnceFunc(func() { close(released) })
	defer release()

	var calls, pending atomic.Int32
	recv := func() (int, error) {
		defer pending.Add(-1)
		if pending.Add(1) > 1 {
			e.failf("two calls of recv overlap")
		}
		v := int(calls.Add(1)) - 1
		if _ = e.maybeDelay(ctx); v >= n {
			<-released
		}
		return values.open(v), nil
	}
	abandon, interrupt := e.oneIn(2), release
	if abandon {
		interrupt = nil
	}
	s := stream.FromBlocking(recv, interrupt).OnDiscard(func(v int) {
		values.discard(v)
		discarded.Resolve(v)
	})
	for want := range n {
		v, err := retryCanceled(ctx, e, func(ctx context.Context) (int, error) { return nextOrSelect(ctx, e, s) })
		if err != nil || v != want {
			e.failf("value %d of FromBlocking is %d, %v", want, v, err)
		}
		values.close(v)
	}
	_, _, _ = s.Poll() // leaves a receive pending
	if e.oneIn(3) {
		release() // so that its value races with the close
	}

	if abandon {
		e.count("receives abandoned", 1)
		e.checkError("Abandon", s.Abandon())
		e.checkError("Close after Abandon", s.Close())
		release()
	} else if e.checkError("Close", s.Close(), stream.ErrStuck) { // a busy machine can take over a second
		values.verify()
	}
	_, err := discarded.Await(ctx)
	e.checkError("the discard hook", err)
}

// subscribers sends the numbers from 1 to n through a Broadcast and a Watch, while
// their subscribers' pulls are canceled at random and other subscribers are closed.
func subscribers(ctx context.Context, e *episode) {
	n := 1 + e.intN(60)
	b, w := stream.NewBroadcast[int](1+e.intN(8)), stream.NewWatch(0)
	var wg sync.WaitGroup
	defer wg.Wait()
	for range 1 + e.intN(3) {
		all, latest := b.Subscribe(), w.Subscribe()
		wg.Go(func() { checkBroadcast(ctx, e, all, n) })
		wg.Go(func() { checkWatch(ctx, e, w, latest, n) })
	}
	leaving := b.Subscribe()
	wg.Go(func() {
		var err error
		for err == nil || errors.As(err, new(*stream.LagError)) {
			_, err = leaving.Next(ctx)
		}
		e.checkError("a subscriber that was closed", err, stream.ErrClosed, io.EOF)
	})

	leavesAt := 1 + e.intN(n)
	for v := 1; v <= n; v++ {
		e.checkError("Send", b.Send(v))
		w.Store(v)
		if _ = e.maybeDelay(ctx); v == leavesAt {
			e.checkError("closing a subscriber", leaving.Close())
		}
	}
	b.Close()
	w.Close()
	if err := b.Send(0); !errors.Is(err, stream.ErrClosed) {
		e.failf("Send after Close returned %v", err)
	}
}

// checkBroadcast checks that each number up to n either arrives in order or is
// counted in a LagError.
func checkBroadcast(ctx context.Context, e *episode, s *stream.Stream[int], n int) {
	defer s.Close()
	for next := 1; ; {
		v, err := retryCanceled(ctx, e, func(ctx context.Context) (int, error) { return nextOrSelect(ctx, e, s) })
		switch lag, lagged := errors.AsType[*stream.LagError](err); {
		case lagged:
			next += lag.Missed
			e.count("broadcast values missed", lag.Missed)
		case err == nil && v == next:
			next++
			e.count("broadcast values received", 1)
		case err == io.EOF && next == n+1:
			return
		default:
			e.failf("a subscriber of a Broadcast got %d, %v in place of %d of %d", v, err, next, n)
			return
		}
	}
}

// checkWatch checks that no value is repeated or older than its pull, and that the
// last is n.
func checkWatch(ctx context.Context, e *episode, w *stream.Watch[int], s *stream.Stream[int], n int) {
	defer s.Close()
	for last := -1; ; {
		var current int
		v, err := retryCanceled(ctx, e, func(ctx context.Context) (int, error) {
			current = w.Load()
			return nextOrSelect(ctx, e, s)
		})
		switch {
		case err == nil && v > last && v >= current:
			last = v
			e.count("watched values", 1)
		case err == io.EOF && last == n:
			return
		default:
			e.failf("a subscriber of a Watch that held %d got %d, %v after %d of %d", current, v, err, last, n)
			return
		}
	}
}
