package cancel

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrGraceExpired is the cause with which a context from [Shield] ends when its
// grace period is over.
var ErrGraceExpired = errors.New("cancel: grace period expired")

// Shield returns a context that outlasts ctx by a grace period, for cleanup or for
// the second phase of a shutdown. It has ctx's values and no deadline. Once ctx
// has been done for the duration grace, it ends with [ErrGraceExpired] as its
// cause. If ctx is already done, the grace period starts now. If grace is not
// positive, there is no extra time.
//
// Call the returned function when the work is over. It ends the context at once
// and releases its timer.
func Shield(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	shield, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var (
		mu    sync.Mutex // keeps startGrace from starting a timer after the shield is stopped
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
