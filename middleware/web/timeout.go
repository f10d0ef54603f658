package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// Timeout returns standard middleware that gives each request the time d for its
// whole response. It panics if d is not positive.
//
// Unlike [http.TimeoutHandler] it does not buffer the response, so the handler can
// stream, flush, hijack, and send 1xx responses and trailers. The handler's writer
// has no Push, CloseNotify or Unwrap method. It does not implement [io.ReaderFrom],
// so files are copied without sendfile.
//
// The handler runs on a goroutine that s owns. Its context ends after d, or when
// the request's context or the scope's ends. Shut s down after the server, to wait
// for the handlers that overran. If s refuses the handler, the client gets a 503.
//
// If the handler panics within its time, ServeHTTP panics with a
// [*future.PanicError]. A later panic is logged as net/http would log it. A handler
// never makes s fail.
//
// # Where to put it
//
// Wrap the whole router or [App] in Timeout, as the example does. ServeHTTP can
// return while the handler is still running, so nothing outside Timeout may reuse
// what the handler can reach. Some routers do: chi recycles its URL parameters
// when its ServeHTTP returns. With Timeout inside such a router, as after chi's Use
// or With, a handler that overruns can read the parameters of another request.
//
// Inside an App, under [Wrap], the 503 is still sent on time, but the App waits for
// the layers that overran. Until they return, an HTTP/2 response does not end, and
// an HTTP/1 connection serves no other request.
//
// # Unfinished uploads
//
// On HTTP/1, if the handler returns before it has read the whole request, Timeout
// discards the rest so that the connection can be reused. If that takes more than
// 250 ms or half of the remaining time, the response is sent without waiting, and
// the connection is closed after it. A response with a status of 300 or more does
// not wait for the upload when it is flushed either. To flush any other response
// during an upload, call [http.ResponseController.EnableFullDuplex].
//
// # Cancel safety
//
// When the handler's context ends, the client gets a 503 with none of the
// handler's headers. If the response has already begun, it is aborted instead.
// ServeHTTP does not wait for the handler, whose writer and request body return
// [ErrSent] from then on. An HTTP/1 connection is kept alive after a 503 unless
// part of the request's body was unread. A hijacked connection is left to the
// handler.
//
// Blocked reads and writes are interrupted through [http.ResponseController], so
// any wrapper of the server's writer outside Timeout needs an Unwrap method. Without
// one, a blocked write or a stalled upload delays ServeHTTP.
func Timeout(s *future.Scope, d time.Duration) func(http.Handler) http.Handler {
	arg.NotNil("web.Timeout", "s", s == nil)
	arg.Positive("web.Timeout", "d", d)
	return func(h http.Handler) http.Handler {
		arg.NotNil("web.Timeout", "the handler", h == nil)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, detach := cancel.Merge(task.Fork(r.Context()), s.Context())
			defer detach()
			ctx, stop := context.WithTimeout(ctx, d)
			defer stop()

			t := newTimedRequest(ctx, w, r)
			if await.Check(ctx) == nil && t.start(s, h) {
				_ = await.Wait(ctx, t.done.Chan())
			}
			t.finish()
		})
	}
}

// timeoutKey is a context key that has a value under Timeout.
type timeoutKey struct{}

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

// start starts h, and reports whether s accepted it. The scope's task runs h on yet
// another goroutine, so that not even a Goexit can make the scope fail.
func (t *timedRequest) start(s *future.Scope, h http.Handler) bool {
	return s.Go(func(context.Context) error {
		go task.Guard(
			func() {
				t.serve(h)
				t.handlerEnded(nil)
			},
			func(recovered any) {
				if recovered == nil {
					t.handlerEnded(task.ErrGoexit)
				} else {
					t.handlerEnded(task.Caught[future.PanicError](recovered))
				}
			},
		)
		<-t.done.Chan()
		return nil
	})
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

// finish ends the response, after the handler or its context has ended.
func (t *timedRequest) finish() {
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
			t.abort(p)
		}
		t.abort(http.ErrAbortHandler)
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
		t.abort(http.ErrAbortHandler)
	default:
		t.abandonUpload(time.Now().Add(linger))
		w.outer.removeAll(w.dst.Header())
		sendUnavailable(w.dst)
	}
}

// abort panics with v. The server then skips its cleanup, so that is done first.
func (t *timedRequest) abort(v error) {
	removeFiles(t.w.request.MultipartForm)
	panic(v)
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

// sendUnavailable sends a complete 503, even if ServeHTTP cannot return yet.
func sendUnavailable(w http.ResponseWriter) {
	const status = http.StatusServiceUnavailable
	text := http.StatusText(status)
	setType(w.Header(), plainText)
	setLength(w.Header(), len(text))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}
