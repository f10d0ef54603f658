package future

import (
	"errors"
	"fmt"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

var (
	// ErrAborted marks the error of an aborted task: one whose own Abort was
	// called and that then returned its context's error or cause. That error
	// also matches [context.Canceled] and the cause. Any other result stands.
	ErrAborted = task.ErrAborted

	// ErrDiscarded is the error of a task whose result was discarded by
	// [Task.Stop] or [Task.Abandon].
	ErrDiscarded = task.ErrDiscarded

	// ErrClosed is the error of a task that a closed [Scope] refused, and the
	// cause with which Close cancels the work of a Scope or a [Set].
	ErrClosed = errors.New("future: closed")
)

// A PanicError is a panic on its way to another goroutine, or turned into an
// error. However often it is passed on, it keeps the first value and stack.
type PanicError struct {
	Value any    // what was given to panic
	Stack []byte // of the goroutine that panicked, at that moment
}

// Error gives the value and the stack.
func (p *PanicError) Error() string { return fmt.Sprintf("panic: %v\n\n%s", p.Value, p.Stack) }

// Unwrap returns Value if that is an error.
func (p *PanicError) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

// recoveredPanic marks the type for package await, which must not mistake a panic
// with a context's error as its value for a cancellation.
func (*PanicError) recoveredPanic() {}

func init() { await.SetPanicMarker[interface{ recoveredPanic() }]() }

// fault names what task.Guard saw: a panic, returned twice over, or a Goexit.
func abnormalExit(recovered any) (*PanicError, error) {
	if recovered == nil {
		return nil, task.ErrGoexit
	}
	p := task.Caught[PanicError](recovered)
	return p, p
}
