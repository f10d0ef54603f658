package cancel

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/why"
)

// ErrGraceExpired is the cause with which a context from [Shield] ends when its
// grace period is over.
var ErrGraceExpired = errors.New("cancel: grace period expired")

var shieldStopped = &why.Note{What: "shield stopped"}

// Shield returns a context that outlasts ctx by a grace period, for cleanup or for
// the second phase of a shutdown. It has ctx's values and no deadline. Once ctx
// has been done for the duration grace, the returned context ends: its error is
// [context.Canceled], and its cause is [ErrGraceExpired]. If ctx is already done,
// the grace period starts now. If grace is not positive, there is no extra time.
//
// Call the returned function when the work is over. It ends the context at once
// and releases its timer.
func Shield(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	shield := new(why.Context)
	shield.Init(context.WithoutCancel(ctx))
	var (
		mu    sync.Mutex // keeps startGrace from starting a timer after the shield is stopped
		timer *time.Timer
	)
	startGrace := func() {
		expired := &why.Note{What: "grace expired", After: new(why.Of(ctx))}
		mu.Lock()
		defer mu.Unlock()
		if grace <= 0 {
			shield.Cancel(ErrGraceExpired, expired)
		} else if shield.Err() == nil {
			timer = time.AfterFunc(grace, func() { shield.Cancel(ErrGraceExpired, expired) })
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
		shield.Cancel(nil, registry.Located(shieldStopped))
		if timer != nil {
			timer.Stop()
		}
	}
}
