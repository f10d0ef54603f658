package pool

import (
	"context"
	"runtime/pprof"
)

// noteLabels records whether ctx has profiler labels, and reports whether the context
// of any job of p has had some. From then on, a worker must take the labels of each
// job's context, or it would keep those of whichever caller started it.
//
// Until then, workers keep the labels that they inherited. testutil.NoLeaks finds
// goroutines by a label that is in no context, and a goroutine's labels cannot be
// read, so they cannot be restored either.
func (p *Pool) noteLabels(ctx context.Context) bool {
	found := p.usesLabels.Load()
	if !found {
		pprof.ForLabels(ctx, func(_, _ string) bool {
			found = true
			p.usesLabels.Store(true)
			return false
		})
	}
	return found
}

// clearLabels removes the labels of its last job from a worker that is idle.
func (p *Pool) clearLabels() {
	if p.usesLabels.Load() {
		pprof.SetGoroutineLabels(context.Background())
	}
}
