package stream_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestASeqRunsAheadOfMapWithinItsLimitAndLosesNothing(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, workers := range []int{1, 3, 20} {
			var discarded []int
			source, taken := countingStream()
			s := stream.Map(ctx, source.OnDiscard(appendTo(&discarded)), workers, sleepSeconds).OnDiscard(appendTo(&discarded))
			for v := 1; v <= 50; v++ {
				requireNext(t, ctx, s, v)
				synctest.Wait()
				require.LessOrEqual(t, int(taken.Load()), v+2*workers)
			}
			require.NoError(t, s.Close())
			require.Len(t, discarded, int(taken.Load())-50)
			for i, v := range discarded {
				require.Equal(t, 51+i, v)
			}
		}
	})
}

func TestASlowSeqDelaysNeitherMapsFirstValueNorItsClose(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		began := time.Now()
		s := stream.Map(ctx, stream.FromSeq(func(yield func(int) bool) {
			for yield(1) {
				time.Sleep(time.Minute)
			}
		}).OnDiscard(func(int) {}), 8, timesTen)
		requireNext(t, ctx, s, 10)
		assert.Zero(t, time.Since(began))
		synctest.Wait()
		require.NoError(t, s.Close())
		assert.LessOrEqual(t, time.Since(began), time.Minute)
	})
}

func TestAPanicOfASeqThatRanAheadReachesClose(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		s := stream.Map(ctx, stream.FromSeq(func(yield func(int) bool) {
			_ = yield(1) && yield(2) && yield(3)
			panic("not hidden")
		}).OnDiscard(appendTo(&discarded)), 2, blockUntilCanceled)
		testutil.Pending(t, s)
		defer func() {
			assert.IsType(t, &future.PanicError{}, recover())
			assert.Equal(t, []int{1, 2, 3}, discarded)
		}()
		_ = s.Close()
	})
}
