package docs_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func withSlot(ctx context.Context, slots *semaphore.Weighted, work func(context.Context) error) error {
	if err := slots.Acquire(ctx, 1); err != nil {
		return cancel.Wrap(ctx, err) // adds the cause
	}
	defer slots.Release(1)
	return work(ctx)
}

func TestEverySlotIsGivenBackWhereverTheCancelFalls(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		slots, began := semaphore.NewWeighted(2), time.Now()
		err := future.Run(ctx, func(_ context.Context, s *future.Scope) error {
			for range 3 {
				s.Go(func(ctx context.Context) error {
					return withSlot(ctx, slots, func(ctx context.Context) error { return cancel.Sleep(ctx, time.Second) })
				})
			}
			return nil
		})
		if err == nil {
			assert.Equal(t, 2*time.Second, time.Since(began))
		}
		assert.True(t, slots.TryAcquire(2))
	})
}
