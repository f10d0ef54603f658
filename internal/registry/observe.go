package registry

import (
	"context"
	"time"
)

// An Observer is an inspect.Observer.
type Observer func(ctx context.Context, t Task) (values context.Context, end func(error))

// observe calls fn inside each of the given observers, the first outermost.
func (e *Entry) observe(ctx context.Context, observers []*Observer, fn func(context.Context) error) error {
	if len(observers) == 0 {
		return fn(ctx)
	}
	values, end := (*observers[0])(ctx, e.describe(time.Now()))
	if values != nil && values != ctx {
		ctx = &valuesContext{Context: ctx, values: values, derived: innermost(values) == e}
	}
	err := errDidNotReturn
	if end != nil {
		defer func() { end(err) }()
	}
	err = e.observe(ctx, observers[1:], fn)
	return err
}

// A valuesContext is a task's context with the values of an observer's context. The
// latter has no say in when or why the task is canceled.
type valuesContext struct {
	context.Context
	values context.Context

	// derived means that values has the task's values too. Asking both contexts for a
	// missing key would then double the cost at each level of the tree.
	derived bool
}

func (c *valuesContext) Value(key any) any {
	if !describesTask(key) {
		if v := c.values.Value(key); v != nil || c.derived {
			return v
		}
	}
	return c.Context.Value(key)
}

// describesTask reports whether key is one by which Belay or package context finds the
// state of a task, as opposed to a value that the task carries.
func describesTask(key any) bool {
	switch key.(type) {
	case entryKey, interface{ CallerOnly() }: // the latter is task.CallerKey
		return true
	}
	return cancelKeyFilter.Value(key) == nil
}

// cancelKeyFilter has a value for every key except the unexported one by which package
// context finds a cause, which WithoutCancel hides.
var cancelKeyFilter = context.WithoutCancel(everyValue{context.Background()})

type everyValue struct{ context.Context }

func (everyValue) Value(any) any { return true }
