package stream_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/waittest"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestWatchSubscriberIsAWait(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		w := stream.NewWatch(0)
		s := w.Subscribe()
		requireNext(t, t.Context(), s, 0)
		return nextWait(t, s, func() { w.Store(1) })
	})
}

func TestWatchGivesTheCurrentValueAndThenTheLatest(t *testing.T) {
	ctx, w := t.Context(), stream.NewWatch(1)
	s, idle := w.Subscribe(), w.Subscribe()
	requireNext(t, ctx, s, 1)
	requirePending(t, s)
	w.Store(2)
	w.Store(3)
	requireNext(t, ctx, s, 3)
	w.Store(3)
	requireNext(t, ctx, s, 3)

	w.Close()
	w.Store(4)
	assert.Equal(t, 3, w.Load())
	assert.Equal(t, []any{io.EOF}, remaining(ctx, s))
	assert.Equal(t, []any{3, io.EOF}, remaining(ctx, idle))
	assert.Equal(t, []any{3, io.EOF}, remaining(ctx, w.Subscribe()))
}

func TestWatchIsNotStaleAfterASelectThatItLost(t *testing.T) {
	for _, name := range []string{"none", "Filter", "Merge"} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			w := stream.NewWatch(1)
			s := identityOperators[name](ctx, w.Subscribe())
			defer s.Close()
			requireNext(t, ctx, s, 1)
			require.NoError(t, sel.Select(ctx,
				sel.On(s, func(int, error) error { return errFailed }),
				sel.After(time.Second, func() error { return nil })))
			w.Store(2)
			synctest.Wait() // a pending pull would take 2 here
			w.Store(3)
			assert.Equal(t, 3, testutil.Ready(t, s))
			testutil.Pending(t, s)
		})
	}
}

func TestSubscribersThatAreNeverClosedLeaveNoGoroutine(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) { // Run fails the test on a leak
		watcher := stream.NewWatch(1).Subscribe()
		requireNext(t, ctx, watcher, 1)
		for _, s := range []*stream.Stream[int]{watcher, stream.NewBroadcast[int](1).Subscribe()} {
			requireNextTimesOut(t, ctx, s)
			requirePending(t, s)
		}
	})
}
