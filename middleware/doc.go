// Package middleware composes functions into a chain of layers, as Koa does. Each
// layer does some work, calls next to run the layers inside it, and does more
// work when they have returned. The package is generic in the value that is
// passed through the layers, so it suits messages, jobs and RPCs. Package
// [github.com/belay/belay/middleware/web] applies it to net/http.
//
// [Compose] combines several layers into one [Func]. A [Stack] is a chain to
// which layers can be added while it is in use.
//
// An error reaches the outer layers as the result of next, and a panic unwinds
// through them as usual. The layers run on the caller's goroutine, and the
// package starts no goroutine. No layer outlives the one around it: see [Next]
// for what happens if next is called twice, called late or left running.
//
// # Contexts
//
// The context that a layer receives stays live until the outermost call returns.
// So an inner layer can return something that depends on its context, such as an
// open response body, for an outer layer to use. Like any context, it also ends
// when its parent does: if an outer layer passes next a context of its own and
// defers the cancel function, the inner contexts end when that layer returns.
//
// A call of a composed Func or of [Stack.Run] is nested, and so not outermost,
// if its context comes from a layer of the same type, and it is given either a
// non-nil next or that layer's value. The contexts of any other call end when the
// call returns.
//
// A layer can make any number of nested calls, such as one for each message on a
// connection, in bounded memory. A nested call that has returned is remembered
// only if Done was called on one of its contexts, as waiting on a context or
// deriving a cancelable one does. Of those whose contexts are still live, each call
// of a layer remembers the first 64 and the latest 256. It cancels the contexts of
// the ones in between, with a cause that says so. If what such a call leaves behind
// must last longer, base it on the outer layer's context instead.
package middleware
