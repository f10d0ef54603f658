package stream_test

import (
	"context"
	"io"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func queueOf(t testing.TB, capacity int, vs ...int) *stream.Queue[int] {
	q := stream.NewQueue[int](capacity)
	for _, v := range vs {
		require.NoError(t, q.TrySend(v))
	}
	return q
}

// startAndWait starts fn and lets it get as far as it can.
func startAndWait[T any](ctx context.Context, fn future.Func[T]) *future.Task[T] {
	defer synctest.Wait()
	return future.Go(ctx, fn)
}

func sendFunc(q *stream.Queue[int], v int) future.Func[struct{}] {
	return future.Void(func(ctx context.Context) error { return q.Send(ctx, v) })
}

func assertTaskFails[T any](t testing.TB, task *future.Task[T], want error) {
	t.Helper()
	_, err := task.Await(t.Context())
	assert.ErrorIs(t, err, want)
}

func mustReserve(t testing.TB, q *stream.Queue[int]) *stream.Permit[int] {
	p, err := q.Reserve(t.Context())
	require.NoError(t, err)
	return p
}

func TestQueueKeepsOrderWhileItGrowsAndWraps(t *testing.T) {
	q := stream.NewQueue[int](math.MaxInt)
	for i := range 100 {
		require.NoError(t, q.Send(t.Context(), 2*i))
		require.NoError(t, q.TrySend(2*i+1))
		got, err := q.Next(t.Context())
		require.NoError(t, err)
		require.Equal(t, i, got)
		require.Equal(t, i+1, q.Len())
	}
}

func TestQueueCountsPermitsAgainstItsCapacity(t *testing.T) {
	q := queueOf(t, 3, 1, 2)
	p := mustReserve(t, q)
	assert.Equal(t, 2, q.Len())
	assert.Same(t, stream.ErrFull, q.TrySend(3))
	p.Release()
	p.Release()
	assert.NoError(t, q.TrySend(3))
	assert.Same(t, stream.ErrFull, q.TrySend(4))
}

func TestQueueCallsFailUnderADoneContextEvenIfReady(t *testing.T) {
	ctx, q := canceledContext(t.Context()), queueOf(t, 2, 1)
	_, next := q.Next(ctx)
	_, reserve := q.Reserve(ctx)
	for _, err := range []error{next, reserve, q.Send(ctx, 2)} {
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, errCause)
	}
	assert.Equal(t, 1, q.Len())
	assert.NoError(t, q.TrySend(2))
}

func TestQueueServesWaitersInOrderAndSkipsCanceledOnes(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		q := queueOf(t, 1, 0)
		startAndWait(ctx, sendFunc(q, 1))
		canceledSend, canceledReserve := startAndWait(ctx, sendFunc(q, -1)), startAndWait(ctx, q.Reserve)
		reserve := startAndWait(ctx, q.Reserve)
		startAndWait(ctx, sendFunc(q, 3))
		canceledSend.Abort(errCause)
		canceledReserve.Abort(errCause)
		assertTaskFails(t, canceledSend, errCause)
		assertTaskFails(t, canceledReserve, errCause)

		assert.Equal(t, 0, testutil.Ready(t, q))
		assert.Same(t, stream.ErrFull, q.TrySend(-1), "nobody overtakes")
		assert.Equal(t, 1, testutil.Ready(t, q))

		first, canceled, second := startAndWait(ctx, q.Next), startAndWait(ctx, q.Next), startAndWait(ctx, q.Next)
		canceled.Stop()
		testutil.Ready(t, reserve).Send(2)
		assert.Equal(t, 2, testutil.Ready(t, first))
		assert.Equal(t, 3, testutil.Ready(t, second))
		testutil.Pending(t, q)
	})
}

func TestQueueCancelThatRacesAHandoverIsAllOrNothing(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 200 {
			q := queueOf(t, 1)
			next := startAndWait(ctx, q.Next)
			next.Abort(nil)
			require.NoError(t, q.TrySend(1))
			if v, err := next.Await(ctx); err == nil {
				require.NoError(t, q.TrySend(v))
			}
			require.Equal(t, 1, q.Len())

			send := startAndWait(ctx, sendFunc(q, 2))
			send.Abort(nil)
			_, _, _ = q.Poll()
			if _, err := send.Await(ctx); err != nil {
				require.NoError(t, q.TrySend(2))
			}
			require.Equal(t, 1, q.Len())

			reserve := startAndWait(ctx, q.Reserve)
			reserve.Abort(nil)
			_, _, _ = q.Poll()
			if p, err := reserve.Await(ctx); err == nil {
				p.Release()
			}
			require.NoError(t, q.TrySend(3))
		}
	})
}

func TestQueueCloseRefusesSendersAndDropsNothing(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		q := queueOf(t, 1, 1)
		send, reserve := startAndWait(ctx, sendFunc(q, 2)), startAndWait(ctx, q.Reserve)
		q.Close()
		q.Close()
		assertTaskFails(t, send, stream.ErrClosed)
		assertTaskFails(t, reserve, stream.ErrClosed)
		assert.Same(t, stream.ErrClosed, q.TrySend(2))
		assert.Equal(t, []any{1, io.EOF}, remaining(ctx, stream.New(ctx, q.Next)))
		assert.Same(t, stream.ErrClosed, q.Send(ctx, 2))
		_, err := q.Reserve(ctx)
		assert.Same(t, stream.ErrClosed, err)
	})
}

func TestQueueEndsOnlyWithNoPermitOut(t *testing.T) {
	for name, last := range map[string]func(sent, released *stream.Permit[int]){
		"Send":    func(sent, released *stream.Permit[int]) { released.Release(); sent.Send(1) },
		"Release": func(sent, released *stream.Permit[int]) { sent.Send(1); released.Release() },
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			q := queueOf(t, 2)
			sent, released := mustReserve(t, q), mustReserve(t, q)
			first, second := startAndWait(ctx, q.Next), startAndWait(ctx, q.Next)
			q.Close()
			testutil.Pending(t, first)
			_, wait, _ := q.Poll()
			last(sent, released)
			assert.Equal(t, 1, testutil.Ready(t, first))
			assertTaskFails(t, second, io.EOF)
			<-wait
			_, _, err := q.Poll()
			assert.Same(t, io.EOF, err)
		})
	}
}

func TestPermitServesOnce(t *testing.T) {
	q := queueOf(t, 1)
	released := mustReserve(t, q)
	released.Release()
	sent := mustReserve(t, q)
	sent.Send(1)
	sent.Release()
	for _, p := range []*stream.Permit[int]{sent, released} {
		assert.PanicsWithValue(t, "stream.Permit.Send: the permit was already used or released", func() { p.Send(2) })
	}
	assert.Same(t, stream.ErrFull, q.TrySend(2))
	assert.Equal(t, 1, q.Len())
}

func TestQueueIsSelectableAtBothEnds(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		q := queueOf(t, 1)
		var refusals []error
		sender := future.Go(ctx, future.Void(func(ctx context.Context) error {
			n := 0
			return sel.Loop(ctx, sel.On(q.Permits(), func(p *stream.Permit[int], err error) error {
				if err != nil {
					refusals = append(refusals, err)
					return nil
				}
				time.Sleep(time.Second)
				n++
				p.Send(n)
				return nil
			}))
		}))
		var got []int
		time.AfterFunc(3500*time.Millisecond, q.Close)
		require.NoError(t, sel.Loop(ctx, sel.On(q, func(v int, _ error) error { got = append(got, v); return nil })))
		testutil.Ready(t, sender)
		assert.Equal(t, []int{1, 2, 3, 4, 0}, got)
		assert.Equal(t, []error{stream.ErrClosed}, refusals)
	})
}

func TestQueuePollThatFailsLeavesNothingPending(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		q := queueOf(t, 1)
		testutil.Pending(t, q)
		require.NoError(t, q.TrySend(1))
		testutil.Pending(t, q.Permits())
		assert.Equal(t, 1, testutil.Ready(t, q))
		require.NoError(t, q.TrySend(2))

		_, wait, _ := q.Permits().Poll()
		q.Close()
		<-wait
	})
}
