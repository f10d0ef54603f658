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

// mapFailingAt is pipeSleep, but fails for the values given.
func mapFailingAt(failures map[int]error) func(context.Context, int) (int, error) {
	return func(ctx context.Context, v int) (int, error) {
		if _, err := pipeSleep(ctx, v); err != nil {
			return 0, err
		}
		return v, failures[v]
	}
}

func TestMapKeepsTheOrderOfItsInput(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		assert.Equal(t, []any{3, 1, 2, io.EOF}, pipeRest(ctx, stream.Map(ctx, pipeOf(3, 1, 2), 3, pipeSleep)))
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestMapUnorderedIsNotHeldUpByASlowCall(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.MapUnordered(ctx, pipeOf(99, 1, 2, 3, 4, 5, 6), 2, pipeSleep)
		assert.Equal(t, []any{1, 2, 3, 4, 5, 6, 99, io.EOF}, pipeRest(ctx, s))
	})
}

func TestMapContract(t *testing.T) {
	for name, mapOf := range mapKinds {
		pipeCase(t, name+"/starts on the first pull and holds twice its workers", func(t testing.TB, ctx context.Context) {
			src, taken := pipeCount()
			s := mapOf(ctx, src, 3, pipeTimesTen)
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
		pipeCase(t, name+"/runs as many calls as it has workers", func(t testing.TB, ctx context.Context) {
			start := time.Now()
			assert.Len(t, pipeRest(ctx, mapOf(ctx, pipeOf(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), 4, pipeSleep)), 13)
			assert.Equal(t, 3*time.Second, time.Since(start))
		})
		pipeCase(t, name+"/starts only the workers that it needs", func(t testing.TB, ctx context.Context) {
			assert.Equal(t, []any{10, io.EOF}, pipeRest(ctx, mapOf(ctx, pipeOf(1), math.MaxInt, pipeTimesTen)))
		})
		pipeCase(t, name+"/a canceled Next neither loses nor repeats work", func(t testing.TB, ctx context.Context) {
			var calls atomic.Int32
			start := time.Now()
			s := mapOf(ctx, pipeOf(5), 2, func(ctx context.Context, v int) (int, error) {
				calls.Add(1)
				return pipeSleep(ctx, v)
			})
			pipeGiveUp(t, ctx, s)
			pipeGiveUp(t, ctx, s)
			assert.Equal(t, []any{5, io.EOF}, pipeRest(ctx, s))
			assert.Equal(t, 5*time.Second, time.Since(start))
			assert.EqualValues(t, 1, calls.Load())
		})
		pipeCase(t, name+"/io.EOF from fn is unexpected and ends it for good", func(t testing.TB, ctx context.Context) {
			s := mapOf(ctx, pipeOf(1, 2, 3), 1, mapFailingAt(map[int]error{2: io.EOF}))
			assert.Equal(t, []any{1, io.ErrUnexpectedEOF}, pipeRest(ctx, s))
			_, err := s.Next(ctx)
			assert.Same(t, io.ErrUnexpectedEOF, err)
			assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close(), "3 was never taken")
		})
		pipeCase(t, name+"/a failure withdraws the pull in progress", func(t testing.TB, ctx context.Context) {
			src, ch := pipeOpen(2)
			s := mapOf(ctx, src, 2, mapFailingAt(map[int]error{2: errPipe}))
			defer s.Close()
			pipeGiveUp(t, ctx, s)
			time.Sleep(time.Minute)
			ch <- 3
			assert.Len(t, ch, 1)
		})
		pipeCase(t, name+"/the error that ends its input follows every result", func(t testing.TB, ctx context.Context) {
			src := stream.Map(ctx, pipeOf(1, 2), 1, mapFailingAt(map[int]error{2: errPipe}))
			s := mapOf(ctx, stream.Map(ctx, src, 1, pipeTimesTen), 2, pipeSleep)
			defer s.Close()
			assert.Equal(t, []any{10, errPipe}, pipeRest(ctx, s))
		})
		pipeCase(t, name+"/ends at once with its context", func(t testing.TB, ctx context.Context) {
			life, stop := context.WithTimeoutCause(ctx, time.Second, errPipeCause)
			defer stop()
			var results []int
			s := mapOf(life, pipeOf(1), 1, func(_ context.Context, v int) (int, error) {
				time.Sleep(time.Minute) // deaf to the cancel
				return v * 10, nil
			}).OnDiscard(pipeInto(&results))
			start := time.Now()
			<-pipeWait(t, s)
			_, err := s.Next(ctx)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorIs(t, err, errPipeCause)
			assert.Equal(t, time.Second, time.Since(start))
			assert.True(t, s.Exhausted())
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{10}, results, "Close waited for the call")
		})
		pipeCase(t, name+"/starts no call under a done context", func(t testing.TB, ctx context.Context) {
			life, stop := context.WithCancel(ctx)
			var inputs []int
			src := stream.New(ctx, func(context.Context) (int, error) { stop(); return 1, nil })
			s := mapOf(life, src.OnDiscard(pipeInto(&inputs)), 1, pipeTimesTen)
			assert.Equal(t, []any{context.Canceled}, pipeRest(ctx, s))
			assert.NoError(t, s.Close())
			assert.Equal(t, []int{1}, inputs)
		})
	}
}

func TestMapErrorFollowsTheResultsBeforeItAndCancelsThoseAfter(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		var inputs, results []int
		s := stream.Map(ctx, pipeOf(9, 2, 1, 60).OnDiscard(pipeInto(&inputs)), 4, func(ctx context.Context, v int) (int, error) {
			v, err := mapFailingAt(map[int]error{2: errPipe})(ctx, v)
			if ctx.Err() != nil {
				assert.Equal(t, 2*time.Second, time.Since(start))
				assert.Same(t, errPipe, context.Cause(ctx))
			}
			return v * 10, err
		}).OnDiscard(pipeInto(&results))
		assert.Equal(t, []any{90, errPipe}, pipeRest(ctx, s))
		assert.NoError(t, s.Close())
		assert.Equal(t, []int{2, 60}, inputs)
		assert.Equal(t, []int{10}, results)
	})
}

func TestMapReportsTheFirstErrorInTheOrderOfItsInput(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Map(ctx, pipeOf(2, 60, 1), 3, mapFailingAt(map[int]error{2: errPipe, 1: errPipeCause}))
		defer s.Close()
		assert.Equal(t, []any{errPipe}, pipeRest(ctx, s))
	})
}

func TestMapUnorderedErrorCancelsEveryOtherCall(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var inputs []int
		src := pipeOf(9, 3, 2).OnDiscard(pipeInto(&inputs))
		s := stream.MapUnordered(ctx, src, 3, mapFailingAt(map[int]error{3: errPipe}))
		pipeGiveUp(t, ctx, s)
		time.Sleep(time.Minute)
		assert.Equal(t, []any{2, errPipe}, pipeRest(ctx, s))
		assert.NoError(t, s.Close())
		assert.Equal(t, []int{3, 9}, inputs)
	})
}

// A mapLaggingContext stays in the moment at which a context has ended and those
// derived from it have not.
type mapLaggingContext struct{ context.Context }

func (mapLaggingContext) Done() <-chan struct{} { return nil }

func TestMapAddsTheCauseToABareContextError(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	s := stream.Map(mapLaggingContext{ctx}, pipeOf(1), 1, func(context.Context, int) (int, error) {
		stop(errPipeCause)
		return 0, ctx.Err()
	})
	defer s.Close()
	_, err := s.Next(t.Context())
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorIs(t, err, errPipeCause)
}
