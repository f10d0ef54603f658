package future

import (
	"context"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A heat is one call of a combinator. The caller's goroutine starts the runners
// and judges their outcomes, so nothing here needs a lock: a runner's fields
// belong to its goroutine until it sends itself on finished.
type heat[T any] struct {
	Fanout[T]
	fns     []Func[T]
	decides func(error) bool

	runners   []runner[T]
	finished  chan *runner[T] // has room for every running runner
	started   int
	decider   *runner[T]
	panicked  *PanicError
	unstarted error // the caller's cancellation, if it kept anything from starting
}

type runner[T any] struct {
	Result[T]
	panicked *PanicError
	ctx      task.Context
}

func (h *heat[T]) run(parent context.Context) {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)

	limit := len(h.fns)
	if h.Limit > 0 {
		limit = min(limit, h.Limit)
	}
	h.runners = make([]runner[T], len(h.fns))
	h.finished = make(chan *runner[T], limit)

	var pause <-chan time.Time // not nil while Stagger holds the next start back
	for running := 0; running > 0 || h.wantsMore(); {
		if h.wantsMore() && pause == nil && running < limit && len(h.finished) == 0 {
			if h.unstarted = await.Err(parent); h.unstarted == nil {
				h.startNext(ctx)
				running++
				if h.Stagger > 0 {
					pause = time.After(h.Stagger)
				}
			}
			continue
		}
		// Runners hear of a cancel themselves. Only a pause must be ended here.
		var canceled <-chan struct{}
		if pause != nil && h.wantsMore() {
			canceled = parent.Done()
		}
		select {
		case r := <-h.finished:
			running--
			if r.Err != nil {
				pause = nil
			}
			h.judge(parent, r, stop)
		case <-pause:
			pause = nil
		case <-canceled:
			h.unstarted = await.Err(parent)
		}
	}
}

func (h *heat[T]) wantsMore() bool {
	return h.started < len(h.fns) && h.decider == nil && h.panicked == nil && h.unstarted == nil
}

func (h *heat[T]) startNext(ctx context.Context) {
	r, fn := &h.runners[h.started], h.fns[h.started]
	r.Index = h.started
	r.ctx.Init(ctx)
	h.started++
	go func() {
		defer func() {
			_, _ = r.ctx.End(nil)
			h.finished <- r
		}()
		task.Guard(
			func() { r.Value, r.Err = fn(&r.ctx) },
			func(recovered any) { r.panicked, r.Err = fault(recovered) },
		)
	}()
}

func (h *heat[T]) judge(parent context.Context, r *runner[T], stop context.CancelCauseFunc) {
	r.Err = await.AddCause(parent, r.Err)
	switch {
	case r.panicked != nil:
		if h.panicked == nil {
			h.panicked = r.panicked
		}
		stop(r.panicked)
	case h.decider == nil && h.decides(r.Err):
		h.decider = r
		stop(r.Err)
	}
}

// failure says why there is no value to return.
func (h *heat[T]) failure() error {
	switch {
	case h.decider != nil:
		return h.decider.Err
	case h.unstarted != nil:
		return h.unstarted
	}
	return errNoFuncs
}

// discardBut discards every success except keep. If the hook panics, nothing will
// be returned, so it gets the rest and keep too.
func (h *heat[T]) discardBut(keep *runner[T]) {
	if h.Discard == nil {
		return
	}
	returned := false
	defer func() {
		if !returned {
			h.discardBut(nil)
		}
	}()
	for i := range h.started {
		if r := &h.runners[i]; r != keep && r.Err == nil {
			r.Err = ErrDiscarded
			h.Discard(r.Value)
		}
	}
	returned = true
}
