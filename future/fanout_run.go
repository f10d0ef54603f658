package future

import (
	"context"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A fanoutRun is the state of one call to a method of Fanout. The caller's
// goroutine starts the functions and records their outcomes, so no lock is needed:
// a fanoutCall belongs to its own goroutine until that sends it on finished.
type fanoutRun[T any] struct {
	Fanout[T]
	fns     []Func[T]
	decides func(error) bool

	ctx      why.Context // the parent of the calls' contexts
	calls    []fanoutCall[T]
	finished chan *fanoutCall[T] // has room for every call that is running
	started  int
	deciding *fanoutCall[T] // the first call for which decides returned true
	panicked *PanicError
	startErr error // the caller's cancellation error, if it kept a function from starting
}

// A fanoutCall is the call of one function.
type fanoutCall[T any] struct {
	Result[T]
	panicked *PanicError
	ctx      task.Context
}

// run runs the functions. site is the user's call, for package inspect.
func (r *fanoutRun[T]) run(parent context.Context, site string) {
	r.ctx.Init(parent)
	defer r.ctx.Cancel(nil, fanoutFinished)
	group := registry.Group(&r.ctx, site)
	defer group.Remove()

	limit := len(r.fns)
	if r.Limit > 0 {
		limit = min(limit, r.Limit)
	}
	r.calls = make([]fanoutCall[T], len(r.fns))
	r.finished = make(chan *fanoutCall[T], limit)

	var pause <-chan time.Time // not nil while Stagger delays the next start
	for running := 0; running > 0 || r.wantsMore(); {
		if r.wantsMore() && pause == nil && running < limit && len(r.finished) == 0 {
			if r.startErr = await.Err(parent); r.startErr == nil {
				r.startNext(group)
				running++
				if r.Stagger > 0 {
					pause = time.After(r.Stagger)
				}
			}
			continue
		}
		// The functions see a cancellation through their own contexts. Only a pause has to
		// be interrupted here.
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
			r.record(parent, c)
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

func (r *fanoutRun[T]) startNext(group *registry.Entry) {
	c := &r.calls[r.started]
	c.Index = r.started
	c.ctx.Init(&r.ctx)
	r.started++
	if group == nil {
		go r.call(c, nil)
	} else {
		go r.call(c, group.AddTask(&c.ctx, registry.NameOf(r.fns[c.Index]).At("")))
	}
}

func (r *fanoutRun[T]) call(c *fanoutCall[T], entry *registry.Entry) {
	defer func() {
		_, _ = c.ctx.End(nil)
		r.finished <- c
	}()
	task.Guard(
		func() { c.Value, c.Err = registry.Call(entry, &c.ctx, r.fns[c.Index]) },
		func(recovered any) { c.panicked, c.Err = abnormalExit(recovered) },
	)
}

func (r *fanoutRun[T]) record(parent context.Context, c *fanoutCall[T]) {
	c.Err = await.AddCause(parent, c.Err)
	name := func() string { return registry.NameOf(r.fns[c.Index]).String() }
	switch {
	case c.panicked != nil:
		if r.panicked == nil {
			r.panicked = c.panicked
		}
		r.ctx.Cancel(c.panicked, taskPanicked(name))
	case r.deciding == nil && r.decides(c.Err):
		r.deciding = c
		note := raceLost
		if c.Err != nil {
			note = taskFailed(name)
		}
		r.ctx.Cancel(c.Err, note)
	}
}

// failure returns the reason why there is no value to return.
func (r *fanoutRun[T]) failure() error {
	switch {
	case r.deciding != nil:
		return r.deciding.Err
	case r.startErr != nil:
		return r.startErr
	}
	return errNoFuncs
}

// discardExcept discards every successful result except that of keep. If the hook
// panics, the caller will return nothing, so the remaining results and that of
// keep are discarded too.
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
