package future

import (
	"context"
	"io"
	"sync"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/list"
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
	running  list.List[setTask[T]]
	finished list.List[setTask[T]]
	changed  await.Signal
	idle     await.Latch // set once sealed with nothing running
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

// Go starts fn and returns its handle. Under a done context, fn is not started
// and its result is that context's error. After Seal or Close, fn is not
// started, there is no result, and the handle is done.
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
		go s.run(t, fn)
	}
	return AbortHandle{ctx: &t.ctx, done: &t.done}
}

func (s *Set[T]) run(t *setTask[T], fn Func[T]) {
	var err error
	task.Guard(
		func() { t.result.Value, err = fn(&t.ctx) },
		func(recovered any) {
			task.Crash(recovered)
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

// announce needs s.mu.
func (s *Set[T]) notify() {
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
	s.notify()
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
	t := s.finished.Front()
	s.finished.Remove(&t.link)
	result := t.result
	t.result = Result[T]{} // a handle may keep m alive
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
	for t := range s.running.All {
		// Two locks: a task.Context never calls back into the set.
		t.ctx.Abort(ErrClosed)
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
