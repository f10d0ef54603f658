package pool

import (
	"context"
	"runtime/pprof"
)

// setLabels gives the calling worker the profiler labels of ctx, which belongs to
// the job that it is about to run. Otherwise it would keep the labels of whichever
// caller started it.
//
// Until some job has had labels in its context, workers keep the labels that they
// inherited. testutil.NoLeaks finds goroutines by a label that is in no context,
// and a goroutine's labels cannot be read, so they cannot be restored either.
func (p *Pool) setLabels(ctx context.Context) {
	if p.noteLabels(ctx); p.usesLabels.Load() {
		pprof.SetGoroutineLabels(ctx)
	}
}

// noteLabels sets p.usesLabels if ctx has profiler labels.
func (p *Pool) noteLabels(ctx context.Context) {
	if !p.usesLabels.Load() && hasLabels(ctx) {
		p.usesLabels.Store(true)
	}
}

// clearLabels removes the labels of its last job from a worker that is idle.
func (p *Pool) clearLabels() {
	if p.usesLabels.Load() {
		pprof.SetGoroutineLabels(context.Background())
	}
}

func hasLabels(ctx context.Context) (found bool) {
	pprof.ForLabels(ctx, func(_, _ string) bool {
		found = true
		return false
	})
	return found
}
