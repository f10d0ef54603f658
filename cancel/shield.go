package cancel

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrGraceExpired is the cause with which a [Shield] ends when its time is up.
var ErrGraceExpired = errors.New("cancel: grace period expired")

// Shield returns a context for cleanup, and for the second phase of a shutdown.
// It has ctx's values and no deadline, and it ends grace after ctx does, with
// [ErrGraceExpired] as its cause. If ctx is already done, grace counts from now.
// A grace that is not positive gives no extra time.
//
// Call the returned function when the work is over. It ends the shield at once
// and releases its timer.
func Shield(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	shield, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var (
		mu    sync.Mutex // orders startGrace and stop, so that no timer outlives stop
		timer *time.Timer
	)
	startGrace := func() {
		mu.Lock()
		defer mu.Unlock()
		if grace <= 0 {
			end(ErrGraceExpired)
		} else if shield.Err() == nil {
			timer = time.AfterFunc(grace, func() { end(ErrGraceExpired) })
		}
	}
	unwatch := func() bool { return false }
	if ctx.Err() != nil {
		startGrace()
	} else {
		unwatch = context.AfterFunc(ctx, startGrace)
	}
	return shield, func() {
		unwatch()
		mu.Lock()
		defer mu.Unlock()
		end(nil)
		if timer != nil {
			timer.Stop()
		}
	}
}
