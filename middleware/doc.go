// Package middleware composes functions into an onion, as Koa does: each layer
// works on the way in, calls next, and works again on the way out. It is generic
// in the value that travels through the layers, so it serves for messages, jobs
// and RPCs. Package [github.com/belay/belay/middleware/web] applies it
// to net/http.
//
// [Compose] makes one [Func] of many. A [Stack] can grow while it serves.
//
// Errors flow outward as the result of next, and panics unwind as usual. The
// layers run on the caller's goroutine, and the package starts none. No layer
// outlives the one around it: calling next twice, calling it late and leaving it
// running are all caught, as [Next] describes.
//
// # Contexts
//
// The context that a layer is given lives until the outermost call returns,
// unless a layer further out ends it sooner. So an inner layer can leave behind
// something that depends on it, such as an open response body, for an outer
// layer to use.
//
// A call of a composed Func or of [Stack.Run] is nested, and so not outermost,
// if its context comes from a layer of the same type and it is given either a
// next or that layer's value. Any other call stands alone: a layer that runs a
// Stack for each message of a long connection keeps nothing of finished runs.
package middleware
