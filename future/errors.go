package future

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

var (
	// ErrAborted matches the error of an aborted task: one whose own Abort method was
	// called, and whose function then returned its context's error or cause. That
	// error also matches [context.Canceled] and the cause. If the function returns
	// anything else, the task has that result unchanged.
	ErrAborted = task.ErrAborted

	// ErrDiscarded is the error of a task whose result was discarded by
	// [Task.Stop] or [Task.Abandon].
	ErrDiscarded = task.ErrDiscarded

	// ErrClosed is the error of a task that a closed [Scope] refused, and the
	// cause with which Close cancels the work of a Scope or a [Set].
	ErrClosed = errors.New("future: closed")
)

// A PanicError is a recovered panic. It is either raised again in a waiting
// goroutine or returned as an error. It keeps the original value and stack,
// however many goroutines it passes through.
type PanicError struct {
	Value any    // the argument of panic
	Stack []byte // the stack of the goroutine that panicked, at the time of the panic
}

// Error returns the value and the stack.
func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", p.Value, p.Stack) }

// Unwrap returns Value if it is an error, and nil otherwise.
func (p *PanicError) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// recoveredPanic marks the type for package await, which must not mistake a panic
// with a context's error as its value for a cancellation.
func (*PanicError) recoveredPanic() {}

func init() { await.SetPanicMarker[interface{ recoveredPanic() }]() }

// abnormalExit converts a value from task.Guard to an error. After a panic, both
// results are the same PanicError. After a Goexit, the first result is nil.
func abnormalExit(recovered any) (*PanicError, error) {
	if recovered == nil {
		return nil, task.ErrGoexit
	}
	p := task.AsPanicError[PanicError](recovered)
	return p, p
}
