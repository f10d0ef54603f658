package web

import (
	"context"
	"net/http"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
)

// timeoutKey is a context key that has a value under Timeout.
type timeoutKey struct{}

// CallerOnly makes timeoutKey a [task.CallerKey], since it describes one request.
func (timeoutKey) CallerOnly() {}

// A timedRequest is one request under Timeout.
type timedRequest struct {
	w    writer
	r    *http.Request // the handler's copy
	done await.Latch   // set when the handler has ended

	// w.mu guards the rest.
	reads      int   // calls of the body's methods in progress
	bodyClosed bool  // the handler has closed the body
	inTime     bool  // the handler ended while w could still be used
	failure    error // the handler's panic or Goexit
}

func newTimedRequest(ctx context.Context, w http.ResponseWriter, r *http.Request) *timedRequest {
	t := &timedRequest{
		w: writer{dst: w, header: w.Header().Clone(), outer: outerHeadersOf(w), request: r, upload: newUpload(r), ctx: ctx},
		r: r.WithContext(ctx),
	}
	if t.w.upload != nil {
		t.r = r.WithContext(context.WithValue(ctx, timeoutKey{}, true))
		t.r.Body = timedBody{t}
	}
	return t
}

// start starts h, and reports whether s accepted it. entry lists the handler for
// package inspect, and is removed when h ends.
func (t *timedRequest) start(s *future.Scope, h http.Handler, entry *registry.Entry) bool {
	return s.Go(handlerTask{t, h, entry}.run)
}

// A handlerTask is the task by which a scope owns a handler.
type handlerTask struct {
	t     *timedRequest
	h     http.Handler
	entry *registry.Entry
}

func init() { registry.Rename(handlerTask{}.run, "web.Timeout handler") }

// run runs the handler on yet another goroutine, so that not even a Goexit can make
// the scope fail.
func (ht handlerTask) run(context.Context) error {
	t, h, entry := ht.t, ht.h, ht.entry
	go task.Guard(
		func() {
			entry.Enter(func() {
				defer entry.Remove()
				t.serve(h)
			})
			t.handlerEnded(nil)
		},
		func(recovered any) {
			if recovered == nil {
				t.handlerEnded(task.ErrGoexit)
			} else {
				t.handlerEnded(task.AsPanicError[future.PanicError](recovered))
			}
		},
	)
	<-t.done.Chan()
	return nil
}

// serve calls h, and then removes the files of an upload that h has parsed.
func (t *timedRequest) serve(h http.Handler) {
	inherited := t.r.MultipartForm
	defer func() {
		if t.r.MultipartForm != inherited {
			removeFiles(t.r.MultipartForm)
		}
	}()
	h.ServeHTTP(&t.w, t.r)
}

// handlerEnded decides whether the handler was in time. If it was not, nobody is
// waiting for its panic, so that is logged here.
func (t *timedRequest) handlerEnded(failure error) {
	defer t.done.Set()
	t.w.mu.Lock()
	inTime := !t.w.isOver()
	t.inTime, t.failure, t.w.closed = inTime, failure, true
	t.w.mu.Unlock()

	p, panicked := await.AsType[*future.PanicError](failure)
	switch {
	case panicked && !inTime && !isAbort(p):
		logf(t.r, "http: panic serving %v: %v\n%s", t.r.RemoteAddr, p.Value, p.Stack)
	case !panicked && failure != nil:
		logf(t.r, "web: serving %v: %v", t.r.RemoteAddr, failure)
	}
}

// finish ends the response, after the handler or its context has ended. It calls
// sendLate if the handler has neither finished in time nor begun its response.
func (t *timedRequest) finish(sendLate func(http.ResponseWriter)) {
	w := &t.w
	w.mu.Lock()
	w.closed = true
	inTime, failure := t.inTime, t.failure
	begun, hijacked, writing := w.status != 0, w.hijacked, w.writes > 0
	w.mu.Unlock()

	switch {
	case inTime && failure != nil:
		if !hijacked {
			t.interruptWrites(writing)
			t.abandonUpload(time.Now())
		}
		if p, panicked := await.AsType[*future.PanicError](failure); panicked && !isAbort(p) {
			panic(p)
		}
		panic(http.ErrAbortHandler)
	case hijacked:
		w.close()
	case inTime && w.waitForZero(w.ctx, &w.writes) == nil: // goroutines of the handler may still be writing
		if begun {
			copyTrailers(w.dst.Header(), w.header)
		} else {
			w.publishHeader()
		}
		t.settleUpload()
	case begun || writing:
		t.interruptWrites(writing)
		t.interruptReads()
		panic(http.ErrAbortHandler)
	default:
		t.abandonUpload(time.Now().Add(linger))
		w.outer.removeAll(w.dst.Header())
		sendLate(w.dst)
	}
}

// interruptWrites waits until nothing uses the closed writer. If writing is true, it
// first makes the writes in progress fail, including one that waits for the upload.
func (t *timedRequest) interruptWrites(writing bool) {
	if writing {
		_ = t.w.control().SetWriteDeadline(longAgo)
		t.interruptReads()
	}
	t.w.close()
}
