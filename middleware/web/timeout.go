package web

import (
	"net/http"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/registry"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/why"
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
	return timeout("web.Timeout", s, d, nil)
}

// TimeoutWith is like [Timeout], but sends the response of late wherever Timeout
// would send its 503. A response that has already begun is still aborted. It panics
// if late is nil.
//
// The late handler runs on the goroutine that called ServeHTTP, possibly while the
// handler that overran is still running. Nothing limits its time, so it should be
// quick. Its request is a copy of the original, made before the handler started.
// That request's body returns [ErrSent], and its context has the original's values
// but is never canceled.
//
// The response of late is buffered and sent whole when late returns, so late cannot
// stream, hijack, or send a 1xx response. As in any handler, a body written without
// a status has status 200. If late writes nothing at all, the client gets Timeout's
// 503 with the headers that late has set. If late panics, none of its response is
// sent, and the panic continues in ServeHTTP.
//
// # Cancel safety
//
// It behaves as Timeout does, and ServeHTTP also waits for late.
func TimeoutWith(s *future.Scope, d time.Duration, late http.Handler) func(http.Handler) http.Handler {
	arg.NotNil("web.TimeoutWith", "late", late == nil)
	return timeout("web.TimeoutWith", s, d, late)
}

// timeout implements the function named call. If late is nil, the 503 is sent.
func timeout(call string, s *future.Scope, d time.Duration, late http.Handler) func(http.Handler) http.Handler {
	arg.NotNil(call, "s", s == nil)
	arg.Positive(call, "d", d)
	origin := registry.Origin{Name: call, Site: why.CallSite(2)} // a request's caller is net/http
	return func(h http.Handler) http.Handler {
		arg.NotNil(call, "the handler", h == nil)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, detach := cancel.Merge(task.Fork(r.Context()), s.Context())
			defer detach()
			ctx, stop := why.WithTimeout(ctx, d)
			defer stop()
			entry, ctx := origin.Open(ctx)

			t := newTimedRequest(ctx, w, r)
			sendLate := sendUnavailable
			if late != nil {
				lateRequest := t.copyForLate()
				sendLate = func(w http.ResponseWriter) { serveLate(late, w, lateRequest) }
			}
			if await.Check(ctx) == nil && t.start(s, h, entry) {
				_ = await.Wait(ctx, t.done.Chan())
			} else {
				entry.Remove()
			}

			returning := false
			defer func() {
				if !returning {
					removeFiles(r.MultipartForm)
				}
			}()
			t.finish(sendLate)
			returning = true
		})
	}
}
