package cancel_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestCheckReportsTheErrorAndTheCause(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	assert.NoError(t, cancel.Check(ctx))
	waittest.Canceled(t, cancel.Check(waittest.Done(ctx)))
	stop()
	assert.Same(t, context.Canceled, cancel.Check(ctx))
}

func TestCheckIsAnAwaitPoint(t *testing.T) {
	canceled := 0
	testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
		if cancel.Check(ctx) != nil {
			canceled++
		}
	})
	assert.Positive(t, canceled)
}

func TestSleepFailsUnderADoneContextEvenForNoTime(t *testing.T) {
	for _, d := range []time.Duration{-1, 0, time.Hour} {
		waittest.Canceled(t, cancel.Sleep(waittest.Done(t.Context()), d))
	}
	assert.NoError(t, cancel.Sleep(t.Context(), 0))
}

func TestSleepEndsWithTheEarlierOfItsTimeAndItsContext(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		ctx, stop := context.WithTimeoutCause(ctx, 3*time.Second, waittest.ErrCause)
		defer stop()
		require.NoError(t, cancel.Sleep(ctx, time.Second))
		assert.Equal(t, time.Second, time.Since(start))

		err := cancel.Sleep(ctx, time.Hour)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, waittest.ErrCause)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestSleepRacingACancelGivesOneOutcomeOrTheOther(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for range 200 {
			ctx, stop := context.WithCancelCause(ctx)
			time.AfterFunc(time.Second, func() { stop(waittest.ErrCause) })
			if err := cancel.Sleep(ctx, time.Second); err != nil {
				waittest.Canceled(t, err)
			}
		}
	})
}

func TestSleepSucceedsOnlyAfterItsTime(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		err := cancel.Sleep(ctx, time.Minute)
		assert.Equal(t, err == nil, time.Since(start) >= time.Minute)
	})
}
