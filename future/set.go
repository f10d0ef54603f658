package future

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/list"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
)

// A Set runs tasks and delivers their results in the order in which they finish,
// each in constant time. Once it is sealed and empty, it returns io.EOF. It can be
// used as a source in package sel.
//
// A task's failure is a result like any other, and does not cancel the other
// tasks. A panic crashes the program; see [Recover]. Results are kept until they
// are taken, and the set does not limit their number.
//
// Create one with [NewSet], and close it when done; the zero value is not usable.
// It is safe for concurrent use, and each result is delivered to one caller.
type Set[T any] struct {
	ctx context.Context

	mu       sync.Mutex // guards the fields below
	added    int
	sealed   bool
	running  list.List[setTask[T]]
	finished list.List[setTask[T]]
	changed  await.Signal
	idle     await.Latch // set once the set is sealed and no task is running
}

type setTask[T any] struct {
	result Result[T]
	ctx    task.Context
	done   await.Latch
	link   list.Link[setTask[T]] // in running, and then in finished
}

// NewSet returns an empty set whose tasks run under ctx.
func NewSet[T any](ctx context.Context) *Set[T] {
	arg.NotNil("future.NewSet", "ctx", ctx == nil)
	return &Set[T]{ctx: ctx}
}

// Go starts fn in a new goroutine and returns a handle to it. If the set's context
// is done, fn is not started and its result is that context's error. After Seal or
// Close, fn is not started, there is no result, and the handle is already done.
func (s *Set[T]) Go(fn Func[T]) AbortHandle {
	arg.NotNil("future.Set.Go", "fn", fn == nil)
	t := new(setTask[T])
	t.ctx.Init(s.ctx)

	s.mu.Lock()
	if s.sealed {
		s.mu.Unlock()
		return AbortHandle{}
	}
	t.result.Index = s.added
	s.added++
	s.running.PushBack(&t.link, t)
	s.mu.Unlock()

	if err := await.Err(s.ctx); err != nil {
		s.finish(t, err)
	} else {
		if registry.On() {
			fn = listed(nil, &t.ctx, fn, why.CallSite(1))
		}
		go s.run(t, fn)
	}
	return AbortHandle{ctx: &t.ctx, done: &t.done}
}

func (s *Set[T]) run(t *setTask[T], fn Func[T]) {
	var err error
	task.Guard(
		func() { t.result.Value, err = fn(&t.ctx) },
		func(recovered any) {
			task.Repanic(recovered)
			s.finish(t, task.ErrGoexit)
		},
	)
	s.finish(t, err)
}

func (s *Set[T]) finish(t *setTask[T], err error) {
	_, t.result.Err = t.ctx.End(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running.Remove(&t.link)
	s.finished.PushBack(&t.link, t)
	t.done.Set()
	s.notify()
}

// notify wakes the goroutines that wait for s to change. s.mu must be held.
func (s *Set[T]) notify() {
	s.changed.Notify()
	if s.sealed && s.running.Len() == 0 {
		s.idle.Set()
	}
}

// Seal declares that no more tasks will be added, so that Next returns io.EOF
// after the last result.
func (s *Set[T]) Seal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	s.notify()
}

// Next waits for a result and removes it from the set. The task's own error is in
// the Result. The error that Next returns is either ctx's error or io.EOF. If the
// set is empty but not sealed, Next waits for a task to be added and to finish.
//
// # Cancel safety
//
// A canceled Next removes no result and does not affect the tasks.
func (s *Set[T]) Next(ctx context.Context) (Result[T], error) { return await.Next(ctx, s.Poll) }

// Poll is like [Set.Next], but does not block. If there is no result yet, it
// returns a channel that is closed when the caller should poll again.
func (s *Set[T]) Poll() (Result[T], <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.finished.Len() > 0:
		return s.take(), nil, nil
	case s.idle.IsSet():
		return Result[T]{}, nil, io.EOF
	}
	return Result[T]{}, s.changed.Chan(), nil
}

// take removes the oldest result. s.mu must be held, and there must be a result.
func (s *Set[T]) take() Result[T] {
	t := s.finished.Front()
	s.finished.Remove(&t.link)
	result := t.result
	t.result = Result[T]{} // a handle may keep t in memory
	return result
}

// Len returns the number of tasks whose results have not been taken, finished
// or not.
func (s *Set[T]) Len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running.Len() + s.finished.Len()
}

// Close seals the set, aborts its tasks with [ErrClosed] as the cause, and waits
// for them. It returns the results that have not been taken, in the order in which
// the tasks finished, and the caller owns them. It may be called more than once,
// and from any goroutine except the set's own tasks.
//
// # Cancel safety
//
// Close takes no context: it always waits for every task.
func (s *Set[T]) Close() []Result[T] {
	s.Seal()
	s.mu.Lock()
	var note *why.Note
	for t := range s.running.All {
		if note == nil {
			note = setClosed.Here()
		}
		// Abort takes a second lock. That is safe, because a task.Context never calls back
		// into the set.
		t.ctx.AbortFor(ErrClosed, note)
	}
	s.mu.Unlock()

	<-s.idle.Chan()

	s.mu.Lock()
	defer s.mu.Unlock()
	var left []Result[T]
	for s.finished.Len() > 0 {
		left = append(left, s.take())
	}
	return left
}
