package cancel

import (
	"context"
	"time"
)

// A relay is the parent of one standard context, and can end it with any error.
// A cancel function can only give context.Canceled, but Merge must also be able
// to pass on context.DeadlineExceeded.
type relay struct {
	values   context.Context
	cause    context.Context // holds the cause, since context.Cause reads only standard contexts
	setCause context.CancelCauseFunc
	done     chan struct{} // not cause's channel, or the child would attach to cause instead
	err      error         // written before done is closed
	endChild func()
}

func (r *relay) init(values context.Context) {
	r.values, r.done = values, make(chan struct{})
	r.cause, r.setCause = context.WithCancelCause(context.Background())
}

// newChild returns the standard context that r ends. It must be called only once.
func (r *relay) newChild() context.Context {
	child, stop := context.WithCancel(r)
	_ = stop // endChild does the same, with the right error
	return child
}

// cancel ends r and its child. It must be called only once.
func (r *relay) cancel(err, cause error) {
	r.err = err
	r.setCause(cause)
	close(r.done)
	r.endChild()
}

// AfterFunc lets package context attach the child without a goroutine.
func (r *relay) AfterFunc(endChild func()) func() bool {
	r.endChild = endChild
	return func() bool { return false }
}

func (r *relay) Deadline() (time.Time, bool) { return time.Time{}, false }
func (r *relay) Done() <-chan struct{}       { return r.done }

func (r *relay) Err() error {
	select {
	case <-r.done:
		return r.err
	default:
		return nil
	}
}

func (r *relay) Value(key any) any {
	if v := r.cause.Value(key); v != nil {
		return v
	}
	return r.values.Value(key)
}
