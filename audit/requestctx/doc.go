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
// Not reported: a detached context, a handler that goes on to wait or to loop,
// work that the handler itself stops by context.WithCancel, and a function that
// is given to unknown code, which may run it on the spot.
package requestctx
