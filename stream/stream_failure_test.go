package stream_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

// failCleanup waits to be canceled, and then fails to clean up.
func failCleanup(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, errors.Join(ctx.Err(), errFailed)
}

func TestNextKeepsAFailureThatComesWithItsCancellationAndAddsTheCause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.New(ctx, failCleanup)
		call, stop := context.WithTimeoutCause(ctx, time.Second, errCause)
		defer stop()
		_, err := s.Next(call)
		assert.ErrorIs(t, err, errFailed)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, errCause)
		assert.NoError(t, s.Close(), "it has been delivered")
	})
}

func TestCloseReturnsAFailureThatCameWithACancellation(t *testing.T) {
	for name, after := range identityOperators {
		runVirtual(t, "next/"+name, func(t testing.TB, ctx context.Context) {
			s := after(ctx, stream.New(ctx, failCleanup))
			requirePending(t, s)
			synctest.Wait()
			err := s.Close()
			assert.ErrorIs(t, err, errFailed)
			assert.Equal(t, err, s.Close())
		})
		runVirtual(t, "fn/"+name, func(t testing.TB, ctx context.Context) {
			work, stop := context.WithTimeout(ctx, time.Second)
			defer stop()
			s := after(ctx, stream.Map(work, streamOf(1), 2, func(ctx context.Context, _ int) (int, error) {
				return failCleanup(ctx)
			}))
			_, err := s.Next(ctx)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			err = s.Close()
			assert.ErrorIs(t, err, errFailed)
			assert.ErrorAs(t, err, new(*stream.DiscardError))
		})
	}
}

func TestCloseReturnsAFailureThatWaitedBehindABatch(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		first, _ := chanStream(1)
		call, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		s := stream.Batch(stream.New(ctx, func(ctx context.Context) (int, error) {
			v, err := first.Next(ctx)
			if err != nil {
				return failCleanup(ctx)
			}
			return v, nil
		}), 2, 0)
		batch, err := s.Next(call)
		require.NoError(t, err)
		assert.Equal(t, []int{1}, batch)
		assert.ErrorIs(t, s.Close(), errFailed)
	})
}

func TestCloseReturnsNeitherAMereCancellationNorAnErrorFromWorkingAhead(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var discarded []int
		s := stream.Map(ctx, streamOf(1, 2).OnDiscard(appendTo(&discarded)), 2, func(ctx context.Context, v int) (int, error) {
			if v == 2 {
				return 0, errFailed
			}
			<-ctx.Done()
			return 0, fmt.Errorf("value %d: %w", v, ctx.Err())
		})
		requireNextTimesOut(t, ctx, s)
		assert.NoError(t, s.Close())
		assert.Equal(t, []int{1, 2}, discarded)
	})
}
