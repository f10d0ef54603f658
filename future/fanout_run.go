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
type fanoutRun[T any] struct {
	Fanout[T]
	fns     []Func[T]
	decides func(error) bool

	calls    []fanoutCall[T]
	finished chan *fanoutCall[T] // has room for every running runner
	started  int
	deciding *fanoutCall[T]
	panicked *PanicError
	startErr error // the caller's cancellation, if it kept anything from starting
}

type fanoutCall[T any] struct {
	Result[T]
	panicked *PanicError
	ctx      task.Context
}

func (r *fanoutRun[T]) run(parent context.Context) {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)

	limit := len(r.fns)
	if r.Limit > 0 {
		limit = min(limit, r.Limit)
	}
	r.calls = make([]fanoutCall[T], len(r.fns))
	r.finished = make(chan *fanoutCall[T], limit)

	var pause <-chan time.Time // not nil while Stagger holds the next start back
	for running := 0; running > 0 || r.wantsMore(); {
		if r.wantsMore() && pause == nil && running < limit && len(r.finished) == 0 {
			if r.startErr = await.Err(parent); r.startErr == nil {
				r.startNext(ctx)
				running++
				if r.Stagger > 0 {
					pause = time.After(r.Stagger)
				}
			}
			continue
		}
		// Runners hear of a cancel themselves. Only a pause must be ended here.
		var canceled <-chan struct{}
		if pause != nil && r.wantsMore() {
			canceled = parent.Done()
		}
		select {
		case c := <-r.finished:
			running--
			if c.Err != nil {
				pause = nil
			}
			r.record(parent, c, stop)
		case <-pause:
			pause = nil
		case <-canceled:
			r.startErr = await.Err(parent)
		}
	}
}

func (r *fanoutRun[T]) wantsMore() bool {
	return r.started < len(r.fns) && r.deciding == nil && r.panicked == nil && r.startErr == nil
}

func (r *fanoutRun[T]) startNext(ctx context.Context) {
	c, fn := &r.calls[r.started], r.fns[r.started]
	c.Index = r.started
	c.ctx.Init(ctx)
	r.started++
	go func() {
		defer func() {
			_, _ = c.ctx.End(nil)
			r.finished <- c
		}()
		task.Guard(
			func() { c.Value, c.Err = fn(&c.ctx) },
			func(recovered any) { c.panicked, c.Err = abnormalExit(recovered) },
		)
	}()
}

func (r *fanoutRun[T]) record(parent context.Context, c *fanoutCall[T], stop context.CancelCauseFunc) {
	c.Err = await.AddCause(parent, c.Err)
	switch {
	case c.panicked != nil:
		if r.panicked == nil {
			r.panicked = c.panicked
		}
		stop(c.panicked)
	case r.deciding == nil && r.decides(c.Err):
		r.deciding = c
		stop(c.Err)
	}
}

// failure says why there is no value to return.
func (r *fanoutRun[T]) failure() error {
	switch {
	case r.deciding != nil:
		return r.deciding.Err
	case r.startErr != nil:
		return r.startErr
	}
	return errNoFuncs
}

// discardBut discards every success except keep. If the hook panics, nothing will
// be returned, so it gets the rest and keep too.
func (r *fanoutRun[T]) discardExcept(keep *fanoutCall[T]) {
	if r.Discard == nil {
		return
	}
	returned := false
	defer func() {
		if !returned {
			r.discardExcept(nil)
		}
	}()
	for i := range r.started {
		if c := &r.calls[i]; c != keep && c.Err == nil {
			c.Err = ErrDiscarded
			r.Discard(c.Value)
		}
	}
	returned = true
}
