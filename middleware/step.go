package middleware

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
	"github.com/belay/belay/middleware/internal/observe"
)

// maxLazyDepth limits how many steps one call of Err goes through.
//
// A step's Err asks its parent, until the first call of Done gives the step a
// standard context, which its parent notifies instead. That saves allocations in
// a short chain, but would take quadratic time in a long one. So Done is called
// on each step whose depth is a multiple of this number.
const maxLazyDepth = 32

// errDidNotReturn tells an observer of a panic or a Goexit. No layer sees it.
var errDidNotReturn = errors.New("middleware: a layer did not return")

// A step is one call of one layer, and is the context that the layer receives.
// The invariants cited below are those of [run].
type step[C any] struct {
	task.Context
	run    *run[C]
	index  int32
	depth  int32 // the number of steps from the root context to this one; set by start
	done   await.Latch
	nested *[]*run[C] // finished runs that end with this one, oldest first; guarded by run.mu

	mu      sync.Mutex
	started bool // guarded by mu until the run has returned
	closed  bool // guarded by mu
	direct  bool // the parent is the step before this one; set by start
}

var (
	nextOutlived  = &why.Note{What: "middleware returned before its next"}
	chainReturned = &why.Note{What: "middleware chain returned"}
)

// stepKey is the context key of the innermost step.
type stepKey[C any] struct{}

// CallerOnly makes stepKey a [task.CallerKey], so that a chain in work that several
// callers share is not nested in the first one's chain.
func (stepKey[C]) CallerOnly() {}

// nearestStep returns the innermost step that ctx is derived from, or nil.
func nearestStep[C any](ctx context.Context) *step[C] {
	s, _ := ctx.Value(stepKey[C]{}).(*step[C])
	return s
}

// call runs the step. It is the [Next] of the layer before it.
func (s *step[C]) call(ctx context.Context) (err error) {
	if err := s.start(ctx, await.Check(ctx)); err != nil {
		return err
	}
	r, err := s.run, errDidNotReturn // replaced when the layer returns
	defer func() {
		if int(s.index) < len(r.fs) {
			r.steps[s.index+1].close()
		}
		defer s.done.Set()
		if r.observer != nil {
			r.observer.Leave(s.caller(s.Parent()), r.c, err)
		}
	}()
	if s.depth%maxLazyDepth == 0 {
		s.Done()
	}
	if r.observer != nil {
		r.observer.Enter(s, r.c)
	}
	switch {
	case int(s.index) < len(r.fs):
		err = r.fs[s.index](s, r.c, r.steps[s.index+1].call)
	case r.next != nil:
		err = r.next(s)
	default:
		err = nil
	}
	if err == nil {
		return nil
	}
	return await.AddCause(s, err)
}

// start starts the step under ctx, or returns the reason why it cannot
// (invariant 1). The canceled argument is ctx's error, if it has one.
//
// A late call often passes a context that ended with the run. The cancellation
// must not hide the mistake, so the error then reports both.
func (s *step[C]) start(ctx context.Context, canceled error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var mistake error
	switch {
	case s.closed:
		mistake = ErrNextLate
	case s.started:
		mistake = ErrNextTwice
	case canceled != nil:
		if r := s.run; r.observer != nil {
			r.observer.Skip(s.caller(ctx), r.c, canceled) // with mu held, so that close waits for it
		}
		return canceled
	default:
		s.started, s.depth = true, 1
		above, isStep := ctx.(*step[C])
		if isStep {
			s.direct = above.run == s.run && above.index == s.index-1
		} else {
			above = nearestStep[C](ctx)
		}
		if above != nil {
			s.depth += above.depth
		}
		s.Init(ctx)
		return nil
	}
	if canceled != nil {
		return errors.Join(mistake, canceled)
	}
	return mistake
}

// caller returns the context of the layer that called s with ctx.
func (s *step[C]) caller(ctx context.Context) context.Context {
	if s.index > 0 {
		return &s.run.steps[s.index-1]
	}
	return ctx
}

// close prevents s from starting. If s is running, close cancels it and waits
// for it (invariant 2). It is called when the layer before s has finished.
func (s *step[C]) close() {
	s.mu.Lock()
	s.closed = true
	started := s.started
	s.mu.Unlock()
	if started && !s.done.IsSet() {
		s.AbortFor(ErrNextLate, nextOutlived)
		<-s.done.Chan()
	}
}

// Done implements [context.Context].
func (s *step[C]) Done() <-chan struct{} {
	s.run.markWatched()
	return s.Context.Done()
}

// Err implements [context.Context].
func (s *step[C]) Err() error {
	if s.run.hasEnded() {
		_, _ = s.End(nil) // the outer run may not know of this one (invariant 4)
	}
	// Steps that would only ask the one before them can be skipped.
	top := s
	for top.direct && top.IsLazy() {
		top = &s.run.steps[top.index-1]
	}
	if err := top.Context.Err(); err == nil || top == s {
		return err
	}
	return s.Context.Err()
}

// Explain implements [why.Source].
func (s *step[C]) Explain() (*why.Note, context.Context) {
	note, next := s.Context.Explain()
	if note == task.Returned {
		note = chainReturned
	}
	return note, next
}

// Value implements [context.Context].
func (s *step[C]) Value(key any) any {
	switch key.(type) {
	case stepKey[C], why.Key:
		return s
	case observe.Key[C]:
		return s.run.observer // so that a nested run need not search the whole chain
	}
	if v := s.Context.Value(key); v != any(&s.Context) {
		return v
	}
	// The key asks for the current task. A step runs on its caller's goroutine,
	// so it must not appear to be a task: a pool job could then no longer yield.
	return s.Parent().Value(key)
}
