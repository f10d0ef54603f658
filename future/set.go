package future

import (
	"container/list"
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// A Set yields its tasks' results as they finish, in constant time each, and
// io.EOF once it is sealed and empty. It is a source for package sel.
//
// A task's failure is a result like any other, and cancels nothing. A panic
// crashes the program; see [Recover]. Results are kept until they are taken, and
// it is for the caller to bound them.
//
// A Set comes from [NewSet] and must be closed; the zero value is not usable.
// Goroutines may share it, and each result goes to one of them.
type Set[T any] struct {
	ctx context.Context

	mu       sync.Mutex // guards all below
	added    int
	sealed   bool
	running  list.List // of *member[T]
	finished list.List // likewise
	changed  await.Signal
	idle     await.Latch // set once sealed with nothing running
}

type member[T any] struct {
	result Result[T]
	ctx    task.Context
	done   await.Latch
}

// NewSet returns an empty set whose tasks run under ctx.
func NewSet[T any](ctx context.Context) *Set[T] {
	arg.NotNil("future.NewSet", "ctx", ctx == nil)
	return &Set[T]{ctx: ctx}
}

// Go starts fn and returns its handle. Under a done context, fn is not started
// and its result is that context's error. After Seal or Close, fn is not
// started, there is no result, and the handle is done.
func (s *Set[T]) Go(fn Func[T]) AbortHandle {
	arg.NotNil("future.Set.Go", "fn", fn == nil)
	m := new(member[T])
	m.ctx.Init(s.ctx)

	s.mu.Lock()
	if s.sealed {
		s.mu.Unlock()
		return AbortHandle{}
	}
	m.result.Index = s.added
	s.added++
	place := s.running.PushBack(m)
	s.mu.Unlock()

	if err := await.Err(s.ctx); err != nil {
		s.finish(m, place, err)
	} else {
		go s.run(m, place, fn)
	}
	return AbortHandle{ctx: &m.ctx, done: &m.done}
}

func (s *Set[T]) run(m *member[T], place *list.Element, fn Func[T]) {
	var err error
	task.Guard(
		func() { m.result.Value, err = fn(&m.ctx) },
		func(recovered any) {
			task.Crash(recovered)
			s.finish(m, place, task.ErrGoexit)
		},
	)
	s.finish(m, place, err)
}

func (s *Set[T]) finish(m *member[T], place *list.Element, err error) {
	_, m.result.Err = m.ctx.End(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running.Remove(place)
	s.finished.PushBack(m)
	m.done.Set()
	s.announce()
}

// announce needs s.mu.
func (s *Set[T]) announce() {
	s.changed.Notify()
	if s.sealed && s.running.Len() == 0 {
		s.idle.Set()
	}
}

// Seal says that no more tasks will be added, so that Next can reach io.EOF.
func (s *Set[T]) Seal() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sealed = true
	s.announce()
}

// Next waits for a result and takes it. The task's error is in the result; the
// error beside it is the wait's, or io.EOF. Next on an empty set that is not
// sealed waits for a task to be added and to finish.
//
// # Cancel safety
//
// A canceled Next takes nothing and leaves the tasks alone.
func (s *Set[T]) Next(ctx context.Context) (Result[T], error) { return await.Next(ctx, s.Poll) }

// Poll is [Set.Next] without the wait. With nothing to give, it returns a channel
// that is closed when it is worth polling again.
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

// take needs s.mu and a finished task.
func (s *Set[T]) take() Result[T] {
	m := s.finished.Remove(s.finished.Front()).(*member[T])
	result := m.result
	m.result = Result[T]{} // a handle may keep m alive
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
// for them. It returns the results not yet taken, in the order that they
// finished, and the caller owns them. It may be called twice, and from any
// goroutine but the set's tasks.
//
// # Cancel safety
//
// Close takes no context: it always waits for every task.
func (s *Set[T]) Close() []Result[T] {
	s.Seal()
	s.mu.Lock()
	for e := s.running.Front(); e != nil; e = e.Next() {
		// Two locks: a task.Context never calls back into the set.
		e.Value.(*member[T]).ctx.Abort(ErrClosed)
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
