package stream_test

import (
	"context"
	"io"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

type mapFunc = func(context.Context, *stream.Stream[int], int, func(context.Context, int) (int, error)) *stream.Stream[int]

var mapKinds = map[string]mapFunc{"Map": stream.Map[int, int], "MapUnordered": stream.MapUnordered[int, int]}

// sleepAndFailAt is sleepSeconds, but fails for the values given.
func sleepAndFailAt(failures map[int]error) func(context.Context, int) (int, error) {
	return func(ctx context.Context, v int) (int, error) {
		if _, err := sleepSeconds(ctx, v); err != nil {
			return 0, err
		}
		return v, failures[v]
	}
}

func TestMapKeepsTheOrderOfItsInput(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		assert.Equal(t, []any{3, 1, 2, io.EOF}, remaining(ctx, stream.Map(ctx, streamOf(3, 1, 2), 3, sleepSeconds)))
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestMapUnorderedIsNotHeldUpByASlowCall(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.MapUnordered(ctx, streamOf(99, 1, 2, 3, 4, 5, 6), 2, sleepSeconds)
		assert.Equal(t, []any{1, 2, 3, 4, 5, 6, 99, io.EOF}, remaining(ctx, s))
	})
}

func TestMapContract(t *testing.T) {
	for name, mapOf := range mapKinds {
		runVirtual(t, name+"/starts on the first pull and holds twice its workers", func(t testing.TB, ctx context.Context) {
			src, taken := countingStream()
			s := mapOf(ctx, src, 3, timesTen)
			defer s.Close()
			synctest.Wait()
			assert.Zero(t, taken.Load())
			for delivered := range int64(10) {
				_, err := s.Next(ctx)
				require.NoError(t, err)
				synctest.Wait()
				assert.Equal(t, delivered+1+6, taken.Load())
			}
		})
		runVirtual(t, name+"/runs as many calls as it has workers", func(t testing.TB, ctx context.Context) {
			start := time.Now()
			assert.Len(t, remaining(ctx, mapOf(ctx, streamOf(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), 4, sleepSeconds)), 13)
			assert.Equal(t, 3*time.Second, time.Since(start))
		})
		runVirtual(t, name+"/starts only the workers that it needs", func(t testing.TB, ctx context.Context) {
			assert.Equal(t, []any{10, io.EOF}, remaining(ctx, mapOf(ctx, streamOf(1), math.MaxInt, timesTen)))
		})
		runVirtual(t, name+"/a canceled Next neither loses nor repeats work", func(t testing.TB, ctx context.Context) {
			var calls atomic.Int32
			start := time.Now()
			s := mapOf(ctx, streamOf(5), 2, func(ctx context.Context, v int) (int, error) {
				calls.Add(1)
				return sleepSeconds(ctx, v)
			})
			requireNextTimesOut(t, ctx, s)
			requireNextTimesOut(t, ctx, s)
			assert.Equal(t, []any{5, io.EOF}, remaining(ctx, s))
			assert.Equal(t, 5*time.Second, time.Since(start))
			assert.EqualValues(t, 1, calls.Load())
		})
		runVirtual(t, name+"/io.EOF from fn is unexpected and ends it for good", func(t testing.TB, ctx context.Context) {
			s := mapOf(ctx, streamOf(1, 2, 3), 1, sleepAndFailAt(map[int]error{2: io.EOF}))
			assert.Equal(t, []any{1, io.ErrUnexpectedEOF}, remaining(ctx, s))
			_, err := s.Next(ctx)
			assert.Same(t, io.ErrUnexpectedEOF, err)
			assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close(), "3 was never taken")
		})
		runVirtual(t, name+"/a failure withdraws the pull in progress", func(t testing.TB, ctx context.Context) {
			src, ch := chanStream(2)
			s := mapOf(ctx, src, 2, sleepAndFailAt(map[int]error{2: errFailed}))
			defer s.Close()
			requireNextTimesOut(t, ctx, s)
			time.Sleep(time.Minute)
			ch <- 3
			assert.Len(t, ch, 1)
		})
		runVirtual(t, name+"/the error that ends its input follows every result", func(t testing.TB, ctx context.Context) {
			src := stream.Map(ctx, streamOf(1, 2), 1, sleepAndFailAt(map[int]error{2: errFailed}))
			s := mapOf(ctx, stream.Map(ctx, src, 1, timesTen), 2, sleepSeconds)
			defer s.Close()
			assert.Equal(t, []any{10, errFailed}, remaining(ctx, s))
		})
		runVirtual(t, name+"/ends at once with its context", func(t testing.TB, ctx context.Context) {
			life, stop := context.WithTimeoutCause(ctx, time.Second, errCause)
			defer stop()
			var results []int
			s := mapOf(life, streamOf(1), 1, func(_ context.Context, v int) (int, error) {
				time.Sleep(time.Minute) // ignores the cancellation
				return v * 10, nil
			}).OnDiscard(appendTo(&results))
			start := time.Now()
			<-requirePending(t, s)
			_, err := s.Next(ctx)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorIs(t, err, errCause)
			assert.Equal(t, time.Second, time.Since(start))
			assert.True(t, s.Exhausted())
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{10}, results, "Close waited for the call")
		})
		runVirtual(t, name+"/starts no call under a done context", func(t testing.TB, ctx context.Context) {
			life, stop := context.WithCancel(ctx)
			var inputs []int
			src := stream.New(ctx, func(context.Context) (int, error) { stop(); return 1, nil })
			s := mapOf(life, src.OnDiscard(appendTo(&inputs)), 1, timesTen)
			assert.Equal(t, []any{context.Canceled}, remaining(ctx, s))
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{1}, inputs)
		})
	}
}

func TestMapErrorFollowsTheResultsBeforeItAndCancelsThoseAfter(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		var inputs, results []int
		s := stream.Map(ctx, streamOf(9, 2, 1, 60).OnDiscard(appendTo(&inputs)), 4, func(ctx context.Context, v int) (int, error) {
			v, err := sleepAndFailAt(map[int]error{2: errFailed})(ctx, v)
			if ctx.Err() != nil {
				assert.Equal(t, 2*time.Second, time.Since(start))
				assert.Same(t, errFailed, context.Cause(ctx))
			}
			return v * 10, err
		}).OnDiscard(appendTo(&results))
		assert.Equal(t, []any{90, errFailed}, remaining(ctx, s))
		assert.NoError(t, s.Close())
		assert.Equal(t, []int{2, 60}, inputs)
		assert.Equal(t, []int{10}, results)
	})
}

func TestMapReportsTheFirstErrorInTheOrderOfItsInput(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Map(ctx, streamOf(2, 60, 1), 3, sleepAndFailAt(map[int]error{2: errFailed, 1: errCause}))
		defer s.Close()
		assert.Equal(t, []any{errFailed}, remaining(ctx, s))
	})
}

func TestMapUnorderedErrorCancelsEveryOtherCall(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var inputs []int
		src := streamOf(9, 3, 2).OnDiscard(appendTo(&inputs))
		s := stream.MapUnordered(ctx, src, 3, sleepAndFailAt(map[int]error{3: errFailed}))
		requireNextTimesOut(t, ctx, s)
		time.Sleep(time.Minute)
		assert.Equal(t, []any{2, errFailed}, remaining(ctx, s))
		assert.NoError(t, s.Close())
		assert.Equal(t, []int{3, 9}, inputs)
	})
}

// A laggingContext simulates the moment at which a context is done but those
// derived from it are not.
type laggingContext struct{ context.Context }

func (laggingContext) Done() <-chan struct{} { return nil }

func TestMapAddsTheCauseToABareContextError(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	s := stream.Map(laggingContext{ctx}, streamOf(1), 1, func(context.Context, int) (int, error) {
		stop(errCause)
		return 0, ctx.Err()
	})
	defer s.Close()
	_, err := s.Next(t.Context())
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, errCause)
}
