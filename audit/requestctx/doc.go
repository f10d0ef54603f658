// Package requestctx reports background work that runs on a request's context.
//
// The server cancels a request's context when the handler returns. A goroutine
// or queued task that is meant to finish later is cut short.
//
// Wrong:
//
//	go notify(r.Context(), order)
//	w.WriteHeader(http.StatusAccepted)
//
// Right:
//
//	go notify(context.WithoutCancel(r.Context()), order)
//	w.WriteHeader(http.StatusAccepted)
//
// Not reported: a detached context, a handler that waits until the work or the
// request ends, and callbacks that run on the spot.
package requestctx
