package stream_test

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestUntilLetsWhatFollowsDrain(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		intake, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		src, _ := chanStream(5, 6, 7)
		s := stream.Batch(stream.Map(ctx, stream.Until(intake, src), 4, sleepSeconds), 10, time.Hour)
		assert.Equal(t, []any{[]int{5, 6, 7}, io.EOF}, remaining(ctx, s))
		assert.NoError(t, s.Close())
	})
}

func TestUntilTakesNothingAfterItsContextEnds(t *testing.T) {
	for name, after := range identityOperators {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			intake, stop := context.WithCancel(ctx)
			q := stream.NewQueue[int](1)
			s := after(ctx, stream.Until(intake, stream.New(ctx, q.Next)))
			testutil.Pending(t, s)
			stop()
			time.Sleep(time.Second)
			require.NoError(t, q.TrySend(1))
			assert.Equal(t, []any{io.EOF}, remaining(ctx, s))
			assert.NoError(t, s.Close())
			assert.Equal(t, 1, q.Len())
		})
	}
}

func TestUntilWakesASelectWhileItsInputIsBusy(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		intake, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		s := stream.Until(intake, stream.Map(ctx, streamOf(1), 1, blockUntilCanceled))
		<-requirePending(t, s)
		assert.Equal(t, []any{io.EOF}, remaining(ctx, s))
		assert.Equal(t, &stream.DiscardError{Count: 1}, s.Close())
	})
}

func TestUntilDeliversAValueThatRacedItsContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		intake, stop := context.WithCancel(ctx)
		s := stream.Until(intake, stream.New(ctx, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 1, nil
		}))
		testutil.Pending(t, s)
		stop()
		assert.Equal(t, []any{1, io.EOF}, remaining(ctx, s))
		assert.NoError(t, s.Close())
	})
}

func TestUntilGivesEOFIfItsInputSharesItsContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		intake, stop := context.WithTimeout(ctx, time.Second)
		defer stop()
		assert.Equal(t, []any{1, io.EOF}, remaining(ctx, stream.Until(intake, scriptedStream(intake, 1, time.Hour))))
	})
}

func TestUntilLeavesItsInputUsable(t *testing.T) {
	ctx, src := t.Context(), streamOf(1)
	assert.Equal(t, []any{io.EOF}, remaining(ctx, stream.Until(canceledContext(ctx), src)))
	assert.Equal(t, []any{1, io.EOF}, remaining(ctx, src))
}
