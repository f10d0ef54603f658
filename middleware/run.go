package middleware

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/middleware/internal/follow"
)

// A run is one pass through a chain. Step i calls layer i, whose next is step
// i+1; the last step calls the chain's own next.
//
//  1. A step starts at most once, and not after it is closed.
//  2. Step i closes step i+1, and waits for it, before it is done itself. So
//     once step 0 is done, nothing of the run is running or can start.
//  3. The contexts of the steps end when the run does. A nested run that has
//     returned ends with the one around it.
type run[C any] struct {
	c        C
	fs       []Func[C]
	next     Next
	steps    []step[C]
	follower follow.Follower[C] // or nil

	mu     sync.Mutex
	ended  bool      // guarded by mu
	nested []*run[C] // guarded by mu
}

// A step is also the context of its layer.
type step[C any] struct {
	task.Context
	run   *run[C]
	index int
	done  await.Latch

	mu     sync.Mutex
	parent context.Context // guarded by mu until set, which starts the step
	closed bool            // guarded by mu
}

// errBroke tells a follower of a panic or a Goexit. No layer sees it.
var errBroke = errors.New("middleware: a layer did not return")

// runKey is the context key of the innermost run.
type runKey[C any] struct{}

func pass[C any](ctx context.Context, c C, fs []Func[C], next Next) error {
	r := &run[C]{c: c, fs: fs, next: next, steps: make([]step[C], len(fs)+1)}
	r.follower, _ = ctx.Value(follow.Key[C]{}).(follow.Follower[C])
	for i := range r.steps {
		r.steps[i].run, r.steps[i].index = r, i
	}
	defer func() {
		outer, _ := ctx.Value(runKey[C]{}).(*run[C])
		nested := outer != nil && (next != nil || same(outer.c, c))
		if !nested || !outer.adopt(r) {
			r.end()
		}
	}()
	return r.steps[0].call(ctx)
}

// same is a == b, but false where that would panic.
func same(a, b any) bool { return (a == nil || reflect.ValueOf(a).Comparable()) && a == b }

// adopt makes inner end when r does, unless r already has.
func (r *run[C]) adopt(inner *run[C]) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.ended {
		r.nested = append(r.nested, inner)
	}
	return !r.ended
}

func (r *run[C]) end() {
	r.mu.Lock()
	nested := r.nested
	r.ended, r.nested = true, nil
	r.mu.Unlock()
	for i := range r.steps {
		_, _ = r.steps[i].End(nil)
	}
	for _, inner := range nested {
		inner.end()
	}
}

// call is the [Next] that leads to s.
func (s *step[C]) call(ctx context.Context) (err error) {
	if err := s.start(ctx, await.Check(ctx)); err != nil {
		return err
	}
	r, err := s.run, errBroke // until the layer returns
	defer func() {
		if s.index < len(r.fs) {
			r.steps[s.index+1].close()
		}
		defer s.done.Set()
		s.leave(s.parent, err)
	}()
	if r.follower != nil {
		r.follower.Enter(s, r.c)
	}
	switch {
	case s.index < len(r.fs):
		err = r.fs[s.index](s, r.c, r.steps[s.index+1].call)
	case r.next != nil:
		err = r.next(s)
	default:
		err = nil
	}
	return await.AddCause(s, err)
}

// start keeps invariant 1. A late call tends to bring a context that has ended
// with the run, and that must not hide the mistake, so the error tells of both.
func (s *step[C]) start(ctx context.Context, canceled error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var mistake error
	switch {
	case s.closed:
		mistake = ErrNextLate
	case s.parent != nil:
		mistake = ErrNextTwice
	case canceled != nil:
		s.leave(ctx, canceled) // under mu, so that close waits for it
		return canceled
	default:
		s.parent = ctx
		s.Init(ctx)
		return nil
	}
	if canceled != nil {
		return errors.Join(mistake, canceled)
	}
	return mistake
}

// leave tells the follower that the call made with ctx is about to return err.
func (s *step[C]) leave(ctx context.Context, err error) {
	if r := s.run; r.follower != nil {
		if s.index > 0 {
			ctx = &r.steps[s.index-1]
		}
		r.follower.Leave(ctx, r.c, err)
	}
}

// close keeps invariant 2, once the layer that was given s as its next is over.
func (s *step[C]) close() {
	s.mu.Lock()
	s.closed = true
	started := s.parent != nil
	s.mu.Unlock()
	if started && !s.done.IsSet() {
		s.Abort(ErrNextLate)
		<-s.done.Chan()
	}
}

// Value implements [context.Context]. A step runs on its caller's goroutine, so
// it must not pass for a task: a pool job would lose the right to yield.
func (s *step[C]) Value(key any) any {
	if key == (runKey[C]{}) {
		return s.run
	}
	if v := s.Context.Value(key); v != any(&s.Context) {
		return v
	}
	return s.parent.Value(key)
}
