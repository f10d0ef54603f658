package stream_test

import (
	"context"
	"errors"
	"io"
	"sync"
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

// nextWait is the wait of s.Next for the value 1, which release provides.
func nextWait(t testing.TB, s *stream.Stream[int], release func()) waittest.Wait {
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return waittest.Wait{Release: release, Call: func(ctx context.Context) error {
		v, err := s.Next(ctx)
		if err == nil {
			assert.Equal(t, 1, v)
		}
		return err
	}}
}

func sendAll(t testing.TB, b *stream.Broadcast[int], vs ...int) {
	for _, v := range vs {
		assert.NoError(t, b.Send(v))
	}
}

func TestBroadcastSubscriberIsAWait(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		b := stream.NewBroadcast[int](1)
		return nextWait(t, b.Subscribe(), func() { sendAll(t, b, 1) })
	})
}

func TestBroadcastGivesEachSubscriberWhatWasSentSinceItSubscribed(t *testing.T) {
	ctx, b := t.Context(), stream.NewBroadcast[int](3)
	sendAll(t, b, 1)
	early := b.Subscribe()
	sendAll(t, b, 2, 3)
	late := b.Subscribe()
	sendAll(t, b, 4)
	b.Close()
	b.Close()
	assert.Equal(t, stream.ErrClosed, b.Send(5))
	assert.Equal(t, []any{2, 3, 4, io.EOF}, remaining(ctx, early))
	assert.Equal(t, []any{4, io.EOF}, remaining(ctx, late))
	assert.Equal(t, []any{io.EOF}, remaining(ctx, b.Subscribe()))
}

func TestBroadcastReportsEachLagOnceAndContinuesFromTheOldestValue(t *testing.T) {
	ctx, b := t.Context(), stream.NewBroadcast[int](2)
	s := b.Subscribe()
	sendAll(t, b, 1, 2, 3)
	_, err := s.Next(ctx)
	require.EqualError(t, err, "stream: subscriber fell behind and missed 1 value")
	requireNext(t, ctx, s, 2)
	sendAll(t, b, 4, 5, 6)
	b.Close()
	assert.Equal(t, []any{&stream.LagError{Missed: 2}, 5, 6, io.EOF}, remaining(ctx, s))
	assert.EqualError(t, &stream.LagError{Missed: 2}, "stream: subscriber fell behind and missed 2 values")
}

func TestBroadcastAccountsForEveryValueUnderContention(t *testing.T) {
	const senders, each = 3, 500
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		b := stream.NewBroadcast[[2]int](16)
		var subscribers, sending sync.WaitGroup
		for range 4 {
			s := b.Subscribe()
			subscribers.Go(func() {
				total, last := 0, [senders]int{}
				for v, err := s.Next(ctx); err != io.EOF; v, err = s.Next(ctx) {
					if lag, ok := errors.AsType[*stream.LagError](err); ok {
						total += lag.Missed
						continue
					}
					assert.Greater(t, v[1], last[v[0]])
					total, last[v[0]] = total+1, v[1]
				}
				assert.Equal(t, senders*each, total)
			})
		}
		for sender := range senders {
			sending.Go(func() {
				for i := range each {
					assert.NoError(t, b.Send([2]int{sender, i + 1}))
					time.Sleep(time.Duration(i % 10 / 9))
				}
			})
		}
		sending.Wait()
		b.Close()
		subscribers.Wait()
	})
}

func TestClosingASubscriberWakesItsSelectAndLeavesTheOthers(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		b := stream.NewBroadcast[int](1)
		leaves, stays := b.Subscribe(), b.Subscribe()
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { requireNext(t, ctx, stays, 1) })
		wg.Go(func() {
			assert.Equal(t, stream.ErrClosed, sel.Select(ctx, sel.On(leaves, func(_ int, err error) error { return err })))
			sendAll(t, b, 1)
		})
		synctest.Wait()
		require.NoError(t, leaves.Close())
	})
}

func TestBroadcastSendAllocatesNothing(t *testing.T) {
	b := stream.NewBroadcast[[4]int](1000)
	requirePending(t, b.Subscribe())
	assert.Zero(t, testing.AllocsPerRun(1, func() {
		for range 400 {
			_ = b.Send([4]int{1})
		}
	}))
}
