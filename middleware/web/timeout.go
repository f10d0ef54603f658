package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/task"
)

// Timeout returns standard middleware that gives each request d, which must be
// positive, for its whole response. Place it outside an [App]. Unlike
// [http.TimeoutHandler] it buffers nothing, so the handler can stream, flush,
// hijack, and send 1xx responses and trailers. Its writer is no [io.ReaderFrom],
// so files are copied without sendfile, and has no Push, CloseNotify or Unwrap.
//
// Inside an App, under [Wrap], the 503 is still sent on time, but the App waits
// for the layers that overran. Until they return, an HTTP/2 response does not
// end, and an HTTP/1 connection serves no other request.
//
// The handler runs on a goroutine that s owns, under a context that ends after
// d, with the request's, or with the scope's. So shut s down after the server,
// to wait for handlers that overran. If s refuses the handler, the client gets a
// 503.
//
// If the handler panics in time, so does ServeHTTP, with a
// [*future.PanicError]. A later panic is logged as net/http would log it. A
// handler never fails s.
//
// # Cancel safety
//
// Once the handler's context ends, the client gets a 503 with none of the
// handler's headers, or a response that has begun is aborted. ServeHTTP does not
// wait for the handler, whose use of the writer or the request's body gives
// [ErrSent] from then on. An HTTP/1 connection is kept alive after a 503 unless
// some of the request's body was unread. A hijacked connection is left to the
// handler.
//
// A blocked read or write is interrupted through [http.ResponseController], so
// a writer that wraps the server's further out needs an Unwrap method. Without
// one, ServeHTTP waits for a blocked write.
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

			t := newTimed(ctx, w, r)
			if await.Check(ctx) == nil && t.start(s, h) {
				_ = await.Wait(ctx, t.done.Chan())
			}
			t.finish()
		})
	}
}

// linger is how long the server may go on discarding an upload after a 503.
// Closing a socket with unread data resets it, which can destroy the response.
const linger = 250 * time.Millisecond

// A timed is one request under Timeout.
type timed struct {
	w    writer
	r    *http.Request // the handler's
	body io.ReadCloser // the server's
	h1   bool
	done await.Latch // the handler has ended

	// w.mu guards the rest.
	reads     int
	uploading bool  // some of the body may be unread
	inTime    bool  // the handler ended before w was over
	broke     error // and did so by this panic or Goexit
}

func newTimed(ctx context.Context, w http.ResponseWriter, r *http.Request) *timed {
	t := &timed{
		w:    writer{dst: w, header: w.Header().Clone(), ctx: ctx},
		r:    r.WithContext(ctx),
		body: r.Body,
		h1:   r.ProtoMajor == 1,
	}
	if r.Body != nil && r.Body != http.NoBody {
		t.uploading = r.ContentLength != 0
		t.r.Body = timedBody{t}
	}
	return t
}

// start runs h one goroutine below the scope's task, where not even a Goexit
// can fail the scope.
func (t *timed) start(s *future.Scope, h http.Handler) bool {
	return s.Go(func(context.Context) error {
		go task.Guard(
			func() {
				t.serve(h)
				t.ended(nil)
			},
			func(recovered any) {
				if recovered == nil {
					t.ended(task.ErrGoexit)
				} else {
					t.ended(task.Caught[future.PanicError](recovered))
				}
			},
		)
		<-t.done.Chan()
		return nil
	})
}

func (t *timed) serve(h http.Handler) {
	inherited := t.r.MultipartForm
	defer func() {
		// The server removes the temporary files only of its own Request.
		if form := t.r.MultipartForm; form != nil && form != inherited {
			_ = form.RemoveAll()
		}
	}()
	h.ServeHTTP(&t.w, t.r)
}

// ended decides whether the handler was in time, and so who reports its panic.
func (t *timed) ended(broke error) {
	defer t.done.Set()
	t.w.mu.Lock()
	inTime := !t.w.over()
	t.inTime, t.broke, t.w.closed = inTime, broke, true
	t.w.mu.Unlock()

	p, panicked := errors.AsType[*future.PanicError](broke)
	switch {
	case panicked && !inTime && !isAbort(p):
		logf(t.r, "http: panic serving %v: %v\n%s", t.r.RemoteAddr, p.Value, p.Stack)
	case !panicked && broke != nil:
		logf(t.r, "web: serving %v: %v", t.r.RemoteAddr, broke)
	}
}

// finish ends the response, once the handler or its context has ended.
func (t *timed) finish() {
	w := &t.w
	w.mu.Lock()
	w.closed = true
	inTime, broke := t.inTime, t.broke
	begun, hijacked, writing, uploading := w.status != 0, w.hijacked, w.writes > 0, t.uploading
	w.mu.Unlock()

	switch {
	case inTime && broke != nil:
		if !hijacked {
			t.interrupt(writing, false)
		}
		if p, panicked := errors.AsType[*future.PanicError](broke); panicked && !isAbort(p) {
			panic(p)
		}
		panic(http.ErrAbortHandler)
	case hijacked:
		w.close()
	case inTime && w.wait(w.ctx, &w.writes) == nil: // for goroutines that the handler left
		if begun {
			w.publishTrailers()
		} else {
			w.publish()
		}
	case begun || writing:
		t.interrupt(writing, uploading)
		panic(http.ErrAbortHandler)
	default:
		t.interrupt(false, uploading)
		if uploading && t.h1 {
			// Or the server would read the rest before it wrote the headers. On
			// HTTP/2 this header would wind down the whole connection.
			w.dst.Header().Set("Connection", "close")
			_ = w.control().SetReadDeadline(time.Now().Add(linger))
		}
		unavailable(w.dst)
	}
}

// interrupt ends the blocked uses of a closed writer and of the body. It sets no
// deadline without need, since on HTTP/1 a read deadline cancels the requests
// that follow on the connection.
func (t *timed) interrupt(writing, uploading bool) {
	w, past := &t.w, time.Unix(1, 0)
	if writing {
		_ = w.control().SetWriteDeadline(past)
	}
	// A read that cannot be interrupted is safe to leave: the server ends it.
	if uploading && w.control().SetReadDeadline(past) == nil {
		_ = w.wait(context.Background(), &t.reads)
	}
	w.close()
}

// unavailable sends a whole 503, even if ServeHTTP cannot return yet.
func unavailable(w http.ResponseWriter) {
	const status = http.StatusServiceUnavailable
	text := http.StatusText(status)
	w.Header().Del("Content-Type")
	setType(w.Header(), plainText)
	setLength(w.Header(), len(text))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

// A timedBody guards a request's body as a writer does its response.
type timedBody struct{ t *timed }

func (b timedBody) Read(p []byte) (n int, err error) {
	err = b.use(func() (bool, error) {
		n, err = b.t.body.Read(p)
		return err == io.EOF, err
	})
	return n, err
}

func (b timedBody) Close() error {
	return b.use(func() (bool, error) { return false, b.t.body.Close() })
}

func (b timedBody) use(fn func() (atEOF bool, err error)) (err error) {
	t, w := b.t, &b.t.w
	w.mu.Lock()
	if w.over() {
		w.mu.Unlock()
		return ErrSent
	}
	t.reads++
	w.mu.Unlock()

	atEOF := false
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		t.reads--
		w.idle.Notify()
		if atEOF {
			t.uploading = false
		} else if err != nil && w.over() {
			err = ErrSent
		}
	}()
	atEOF, err = fn()
	return err
}
