package inspect

import (
	"context"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/registry"
)

// Start begins listing tasks, until stop is called. Tasks that began earlier are not
// seen. Calls nest: listing goes on until each has been stopped. Calling stop again does
// nothing.
func Start() (stop func()) { return registry.Start() }

// A Task describes a running task, scope, pool job or stream worker at one moment.
type Task struct {
	// ID is unique in the process, and is never 0. Parent is the ID of the nearest
	// running task that this one's context derives from, or 0 if there is none.
	ID, Parent uint64

	Name    string        // the name given by the user, or else that of the function
	Named   bool          // the user gave the name
	Site    string        // the file and line where it was started
	Age     time.Duration // how long ago it was started
	Overdue time.Duration // how long it has gone on since its context ended; 0 if that is live
	Why     string        // who ended that context, in the words of cancel.Why
	Stack   string        // where it is now, in the format of runtime.Stack
}

// Tasks returns the tasks that are running, in the order in which they were started, so
// each comes after its parent. It returns nil while inspect is off.
//
// It stops the world to read the stacks, for a time that grows with the number of
// goroutines and the depth of their stacks. The stacks share one block of memory, so use
// [strings.Clone] on any that are kept for long.
func Tasks() []Task {
	var tasks []Task
	if listed := registry.Tasks(); len(listed) > 0 {
		tasks = make([]Task, len(listed))
		for i, t := range listed {
			tasks[i] = Task(t)
		}
	}
	return tasks
}

// An Observer is called for each task, on the task's own goroutine, just before its
// function. ctx is the task's context, and t has no Stack. It is not called for scopes,
// timeouts or calls of pool.Inline.
//
// If values is not nil, the task's context gets its values, such as a span, but not its
// deadline or its cancellation. If end is not nil, it is called on the same goroutine with
// the function's error, before anyone receives the result. A panic or a call of
// [runtime.Goexit] counts as an error.
//
// An Observer must be safe for concurrent use, and should be quick. It would also hear of
// any task that it started itself. A panic in it is a panic of the task.
type Observer func(ctx context.Context, t Task) (values context.Context, end func(err error))

// Observe calls o for each task that begins from now until stop is called, and keeps
// inspect on for that time, as [Start] does. Observers are called in the order in which
// they were added, and their end functions in the opposite order.
//
// stop does not wait: the end function of a task that is still running is called when
// that task ends. Calling stop again does nothing.
func Observe(o Observer) (stop func()) {
	arg.NotNil("inspect.Observe", "o", o == nil)
	return registry.Observe(func(ctx context.Context, t registry.Task) (context.Context, func(error)) {
		return o(ctx, Task(t))
	})
}
