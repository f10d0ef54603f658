package cancel

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/internal/arg"
)

// Merge returns a context that ends when ctx or any of the others does. It has
// ctx's values and the earliest of all the deadlines.
//
// It ends with the error and the cause of the first parent seen to have ended,
// ties going by argument order. Its own Err never lags behind a parent's.
// Contexts derived from it get the same error, possibly a moment after that
// parent's cancel function has returned, and cost no goroutine while they wait.
//
// Call the returned function when the work is over. It ends the merged context
// and detaches it from its parents.
func Merge(ctx context.Context, others ...context.Context) (context.Context, context.CancelFunc) {
	m := &merged{parents: append([]context.Context{ctx}, others...)}
	arg.NotNil("cancel.Merge", "a context", slices.Contains(m.parents, nil))
	m.relay.init(ctx)
	m.Context, m.release = context.WithCancel(&m.relay)

	m.mu.Lock()
	for _, parent := range m.parents {
		m.unwatch = append(m.unwatch, context.AfterFunc(parent, m.look))
	}
	m.mu.Unlock()
	m.look()

	return m, func() {
		m.look()
		m.end(context.Canceled, nil)
	}
}

// merged is a standard context that looks at its parents whenever it is asked.
// Being standard, it lets derived contexts attach with no goroutine.
type merged struct {
	context.Context // the relay's child
	release         context.CancelFunc
	relay           relay
	parents         []context.Context

	mu      sync.Mutex
	unwatch []func() bool // guarded by mu; nil once ended
}

func (m *merged) Deadline() (earliest time.Time, ok bool) {
	for _, parent := range m.parents {
		if d, has := parent.Deadline(); has && (!ok || d.Before(earliest)) {
			earliest, ok = d, true
		}
	}
	return earliest, ok
}

func (m *merged) Done() <-chan struct{} {
	m.look()
	return m.Context.Done()
}

func (m *merged) Err() error {
	m.look()
	return m.Context.Err()
}

// String keeps fmt from reading the fields, which would race.
func (m *merged) String() string { return "cancel.Merge" }

// look ends m if a parent has ended.
func (m *merged) look() {
	if m.Context.Err() != nil {
		return
	}
	for _, parent := range m.parents {
		if err := parent.Err(); err != nil {
			m.end(err, context.Cause(parent))
			return
		}
	}
}

// end returns only when m has ended, even if another goroutine got there first.
func (m *merged) end(err, cause error) {
	m.mu.Lock()
	unwatch := m.unwatch
	if unwatch != nil {
		m.unwatch = nil
		m.relay.fire(err, cause)
		m.release()
	}
	m.mu.Unlock()
	for _, stop := range unwatch {
		stop()
	}
}

// A relay is the parent of one standard context, and can end it with any error.
// A cancel function could only give context.Canceled, where Merge must be able
// to pass on context.DeadlineExceeded.
type relay struct {
	values   context.Context
	cause    context.Context // context.Cause can read only a standard context
	setCause context.CancelCauseFunc
	done     chan struct{} // not cause's, or the child would attach to cause instead
	err      error         // written before done is closed
	endChild func()
}

func (r *relay) init(values context.Context) {
	r.values, r.done = values, make(chan struct{})
	r.cause, r.setCause = context.WithCancelCause(context.Background())
}

func (r *relay) fire(err, cause error) {
	r.err = err
	r.setCause(cause)
	close(r.done)
	r.endChild()
}

// AfterFunc is how package context attaches the child without a goroutine.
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
