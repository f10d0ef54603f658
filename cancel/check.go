package cancel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/await"
)

// Check returns nil if ctx is not done. Otherwise it returns an error that matches
// both ctx.Err() and ctx's cause. It never blocks, and is cheap enough to call in
// an inner loop.
//
// # Cancel safety
//
// Check has no effect, so it can be called wherever it is safe to return early.
func Check(ctx context.Context) error { return await.Check(ctx) }

// Sleep pauses for the duration d. If d is not positive, Sleep is equivalent to
// [Check].
//
// # Cancel safety
//
// A canceled Sleep returns at once and stops its timer. Calling it again waits for
// all of d, not for the remainder.
func Sleep(ctx context.Context, d time.Duration) error {
	if err := await.Check(ctx); err != nil || d <= 0 {
		return err
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return await.Err(ctx)
	}
}
