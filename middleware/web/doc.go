// Package web applies package middleware to net/http.
//
// An [App] is an http.Handler made of layers that share a [Context]. A layer
// sets the Context's Status and Body, or returns an error, and the response is
// sent once the onion has unwound, so outer layers can still change it.
//
// Routing is [http.ServeMux]'s job, or any other router's. [Handler] mounts one,
// [Route] leads from it back into the onion, and [Wrap] mounts standard
// middleware.
//
// [Timeout] is standard middleware for any handler. Unlike [http.TimeoutHandler]
// it streams, and a handler that overruns has an owner that can wait for it.
//
// # Responses that are cut short
//
// When a response fails after it has begun, returning would make it look whole
// to the client. App and Timeout then panic with [http.ErrAbortHandler], on
// which the server drops the connection or resets the stream, and logs nothing.
// Middleware that recovers panics around them should let that one pass.
package web
