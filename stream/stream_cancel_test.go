package stream_test

import (
	"context"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// This runs on the real scheduler, and relies only on two hooks to lose nothing.
func TestAThousandPipelinesCanceledAtRandomLoseNothing(t *testing.T) {
	const items = 200
	random := rand.New(rand.NewPCG(1, 2))
	lost, repeated, handedBack := 0, 0, 0
	for range 1000 {
		ctx, stop := context.WithCancel(t.Context())
		var steps atomic.Int64
		cancelAt := 1 + random.Int64N(2*items)
		step := func() {
			if steps.Add(1) == cancelAt {
				stop()
			}
			runtime.Gosched()
		}
		var seen [items]int
		taken := 0
		handBack := func(v int) { seen[v]++; handedBack++ }

		fetched := stream.New(ctx, func(context.Context) (int, error) {
			if step(); taken == items {
				return 0, io.EOF
			}
			taken++
			return taken - 1, nil
		}).OnDiscard(handBack)
		enriched := stream.Map(ctx, fetched, 4, func(ctx context.Context, v int) (int, error) {
			step()
			return v, ctx.Err()
		}).OnDiscard(handBack)
		batches := stream.Batch(enriched, 10, time.Millisecond)
		for batch, err := range batches.All(ctx) {
			if err != nil {
				require.ErrorIs(t, err, context.Canceled)
			}
			for _, v := range batch {
				seen[v]++
			}
		}
		require.NoError(t, batches.Close())
		stop()
		for _, n := range seen[:taken] {
			lost += max(0, 1-n)
			repeated += max(0, n-1)
		}
	}
	t.Logf("lost %d, repeated %d, handed back %d", lost, repeated, handedBack)
	assert.Zero(t, lost)
	assert.Zero(t, repeated)
	assert.Greater(t, handedBack, 1000, "the cancellations found values on their way")
}

func TestStreamResumesFromEveryAwaitPoint(t *testing.T) {
	script := func(t testing.TB) *stream.Stream[int] {
		return scriptedStream(t.Context(), time.Second, 1, 2, time.Minute, 3, time.Second)
	}
	for name, after := range identityOperators {
		t.Run(name, func(t *testing.T) {
			testutil.Resumes(t, []int{1, 2, 3}, func(t testing.TB, _ context.Context) future.Func[int] {
				s := after(t.Context(), script(t))
				t.Cleanup(func() { assert.NoError(t, s.Close()) })
				return s.Next
			})
		})
	}
	t.Run("a timed Batch", func(t *testing.T) {
		testutil.Resumes(t, [][]int{{1, 2}, {3}}, func(t testing.TB, _ context.Context) future.Func[[]int] {
			s := stream.Batch(script(t), 9, 10*time.Second)
			t.Cleanup(func() { assert.NoError(t, s.Close()) })
			return s.Next
		})
	})
}

func TestPipelineCanceledAtAnyAwaitPointReleasesEveryValue(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		ledger := testutil.NewLedger[int](t)
		opened := func(first int) *stream.Stream[int] {
			next := first
			return stream.New(ctx, func(ctx context.Context) (int, error) {
				if next == first+3 {
					return 0, io.EOF
				}
				if _, err := sleepSeconds(ctx, 1); err != nil {
					return 0, err
				}
				next++
				return ledger.Open(next), nil
			})
		}
		merged := stream.Merge(opened(0), opened(3)).OnDiscard(ledger.Close)
		s := stream.Batch(stream.Map(ctx, merged, 2, sleepSeconds).OnDiscard(ledger.Close), 2, 3*time.Second)
		for batch, err := range s.All(ctx) {
			if err != nil {
				assert.ErrorIs(t, err, context.Canceled)
			}
			for _, v := range batch {
				ledger.Close(v)
			}
		}
		assert.NoError(t, s.Close())
	})
	assert.Greater(t, report.Runs, 20)
}

func TestQueueCanceledAtAnyAwaitPointCarriesOn(t *testing.T) {
	testutil.Resumes(t, []int{1, 2, 3, 4}, func(t testing.TB, ctx context.Context) future.Func[int] {
		q := stream.NewQueue[int](1)
		var sender sync.WaitGroup
		t.Cleanup(sender.Wait)
		sender.Go(func() {
			defer q.Close()
			time.Sleep(time.Minute)
			for v := 1; v < 4; v += 2 {
				if q.Send(ctx, v) != nil {
					assert.NoError(t, q.Send(t.Context(), v))
				}
				p, err := q.Reserve(ctx)
				if err != nil {
					p, err = q.Reserve(t.Context())
				}
				if assert.NoError(t, err) {
					p.Send(v + 1)
				}
			}
		})
		return func(ctx context.Context) (int, error) {
			time.Sleep(time.Second)
			return q.Next(ctx)
		}
	})
}
