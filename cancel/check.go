package cancel

import (
	"context"
	"time"

	"github.com/belay/belay/internal/await"
)

// Check is a checkpoint. It returns nil while ctx is live, and then an error
// that matches both ctx.Err() and its cause. It never blocks, and is cheap
// enough for an inner loop.
//
// # Cancel safety
//
// Check has no effect, so it may stand wherever returning early is safe.
func Check(ctx context.Context) error { return await.Check(ctx) }

// Sleep pauses for d. If d is not positive, it is [Check].
//
// # Cancel safety
//
// A canceled Sleep returns at once and leaves no timer behind. Calling it again
// waits for the whole of d.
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
