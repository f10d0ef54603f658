package cancel_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestShieldEndsGraceAfterItsParent(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		start := time.Now()
		parent, stop := context.WithTimeout(context.WithValue(ctx, key("k"), 1), time.Hour)
		defer stop()
		shield, stop := cancel.Shield(parent, time.Second)
		defer stop()

		_, has := shield.Deadline()
		assert.False(t, has)
		assert.Equal(t, 1, shield.Value(key("k")))
		<-shield.Done()
		assert.Equal(t, time.Hour+time.Second, time.Since(start))
		assert.ErrorIs(t, cancel.Check(shield), cancel.ErrGraceExpired)
	})
}

func TestShieldOfADoneContextCountsFromNow(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		done := waittest.Done(ctx)
		time.Sleep(time.Hour)
		for _, grace := range []time.Duration{-1, 0, time.Second} {
			start := time.Now()
			shield, stop := cancel.Shield(done, grace)
			assert.Equal(t, grace <= 0, shield.Err() != nil)
			<-shield.Done()
			assert.Equal(t, max(grace, 0), time.Since(start))
			stop()
		}
	})
}

func TestStoppingAShieldEndsItAtOnce(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		for _, parent := range []context.Context{ctx, waittest.Done(ctx)} {
			shield, stop := cancel.Shield(parent, time.Second)
			stop()
			stop()
			assert.Same(t, context.Canceled, cancel.Check(shield))
		}
	})
}

func TestShieldedCleanupSurvivesEveryCancel(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		_ = cancel.Sleep(ctx, time.Second)
		shield, stop := cancel.Shield(ctx, time.Minute)
		defer stop()
		assert.NoError(t, cancel.Sleep(shield, time.Second))
	})
}
