package stream_test

import (
	"context"
	"io"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestBatchDeliversAPartialBatchBeforeAnError(t *testing.T) {
	ctx := t.Context()
	s := stream.Batch(scriptedStream(ctx, 1, 2, 3, errFailed, errFailed, 4), 2, 0)
	assert.Equal(t, []any{[]int{1, 2}, []int{3}, errFailed, errFailed, []int{4}, io.EOF}, remaining(ctx, s))
	assert.Equal(t, []any{io.EOF}, remaining(ctx, stream.Batch(streamOf(), 2, 0)), "no batch is empty")
	assert.Equal(t, []any{[]int{1}, io.EOF}, remaining(ctx, stream.Batch(streamOf(1), math.MaxInt, math.MaxInt64)))
}

func TestBatchWaitsFromItsFirstValue(t *testing.T) {
	const second = time.Second
	for name, next := range map[string]func(context.Context, *stream.Stream[[]int]) ([]int, error){
		"Next": func(ctx context.Context, s *stream.Stream[[]int]) ([]int, error) { return s.Next(ctx) },
		"select": func(ctx context.Context, s *stream.Stream[[]int]) (got []int, err error) {
			err = sel.Select(ctx, sel.On(s, func(vs []int, err error) error { got = vs; return err }))
			return got, err
		},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			start := time.Now()
			s := stream.Batch(scriptedStream(ctx, 20*second, 1, 4*second, 2, 7*second, 3, 4, 5, 6, time.Hour), 3, 5*second)
			defer s.Close()
			for _, want := range []struct {
				batch []int
				at    time.Duration
			}{
				{[]int{1, 2}, 25 * second},
				{[]int{3, 4, 5}, 31 * second}, // the pull for 3 was not restarted
				{[]int{6}, 36 * second},
			} {
				got, err := next(ctx, s)
				require.NoError(t, err)
				assert.Equal(t, want.batch, got)
				assert.Equal(t, want.at, time.Since(start))
			}
		})
	}
}

func TestBatchWithNoWaitGoesBySizeAlone(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Batch(scriptedStream(ctx, 1, 24*time.Hour, 2), 2, 0)
		assert.Equal(t, []any{[]int{1, 2}, io.EOF}, remaining(ctx, s))
	})
}

func TestBatchKeepsItsValuesAndItsClockOverACanceledNext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		src, ch := chanStream(1)
		s := stream.Batch(src, 9, 5*time.Second)
		defer s.Close()
		requireNextTimesOut(t, ctx, s)
		ch <- 2
		requireNextTimesOut(t, ctx, s)
		requireNext(t, ctx, s, []int{1, 2})
		assert.Equal(t, 5*time.Second, time.Since(start))
	})
}

func TestBatchWatchesTheClockAndTheContextOverABusySource(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		busy := func() *stream.Stream[int] {
			src, _ := countingStream()
			return stream.Filter(src, func(int) bool { time.Sleep(300 * time.Millisecond); return true })
		}
		timed := stream.Batch(busy(), math.MaxInt, time.Second)
		defer timed.Close()
		requireNext(t, ctx, timed, []int{1, 2, 3, 4, 5})

		untimed := stream.Batch(busy(), math.MaxInt, 0)
		requireNextTimesOut(t, ctx, untimed)
		assert.Equal(t, &stream.DiscardError{Count: 4}, untimed.Close())
	})
}
