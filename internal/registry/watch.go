package registry

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/why"
)

// An Abortable is a task.Context. Watching one directly would make it create its standard
// context, which costs more than the rest of the task. So its parent is watched instead,
// and it is asked about an abort only when the tasks are listed.
type Abortable interface {
	Parent() context.Context

	// AbortNote returns the note and the cause of the abort that ended the context, or
	// nil if none did.
	AbortNote() (*why.Note, error)
}

// A watch records when a context ends, and why. A context does not keep the time, and
// cannot safely be asked for the reason from outside its synctest bubble.
type watch struct {
	ctx    context.Context
	stop   func() bool // nil if ctx can never end
	ending atomic.Pointer[ending]
}

type ending struct {
	at     time.Time
	reason why.Reason
}

func (w *watch) start(ctx context.Context) {
	if a, ok := ctx.(Abortable); ok {
		ctx = a.Parent()
	}
	w.ctx = ctx
	if ctx.Done() != nil {
		w.stop = context.AfterFunc(ctx, w.check)
	}
}

// check records the end of the context, if it has ended and that is not yet known.
func (w *watch) check() {
	if w.ending.Load() == nil && w.ctx.Err() != nil {
		w.ending.CompareAndSwap(nil, &ending{at: time.Now(), reason: why.Of(w.ctx)})
	}
}

// ending returns the end of e's context, or nil if none is known. It calls no method of a
// standard context.
func (e *Entry) ending() *ending {
	if a, ok := e.Context.(Abortable); ok {
		if note, cause := a.AbortNote(); note != nil {
			return &ending{at: note.At, reason: note.Reason(cause)}
		}
	}
	return e.watch.ending.Load()
}
