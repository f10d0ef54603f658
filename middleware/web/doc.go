// Package web applies package middleware to net/http.
//
// An [App] is an http.Handler made of layers that share a [Context]. A layer sets
// the Context's Status and Body, or returns an error. The response is sent after
// all the layers have returned, so the outer ones can still change it.
//
// The package has no router. [Handler] turns an [http.ServeMux] or any other
// router into a layer, and [Route] makes handlers for that router which use the
// App's Context. [Wrap] turns standard middleware, meaning a function from
// http.Handler to http.Handler, into a layer.
//
// [Timeout] is standard middleware that works with any handler. Unlike
// [http.TimeoutHandler] it does not buffer the response, and the program can wait
// for handlers that overran their time. [TimeoutWith] lets you choose the response
// that is sent when the time is up.
//
// # Aborted responses
//
// If a response fails after it has begun, returning normally would make it look
// complete to the client. App and Timeout panic with [http.ErrAbortHandler]
// instead. The server then closes the connection or resets the stream, and logs
// nothing. Middleware that recovers panics should let this one continue.
//
// # Headers that describe the body
//
// Content-Length, Content-Type, Content-Encoding, Content-Range, ETag,
// Last-Modified, Cache-Control, trailers and the like describe one body. They are
// removed when an error, the default 404 or Timeout's 503 is sent in its place.
// What remains is the Content-Encoding of an enclosing compressor, the trailers
// that enclosing middleware declared, and a Cache-Control that restricts caching.
//
// When a layer replaces the Body, the App considers the headers that were set
// together with the old Body, or by the layers further in, and not set again:
//
//   - If the layer handles an error, sets Body to nil, or also changes Status to
//     300 or more, all of them are removed. A 304 keeps them.
//   - Otherwise, if the new Body is a reader, or is a string or []byte in place of
//     a reader, or Status is 206, the new Body may hold the old one's bytes. So only
//     Content-Length is removed, and Content-Range if Status has changed from 206.
//     A layer that sets an unrelated Body must delete the others itself.
//   - Otherwise those that depend on the exact bytes are removed: the length,
//     encoding and range, ETag, Last-Modified and digests.
//
// # Unfinished uploads
//
// On HTTP/1 the server reads the rest of a request before it sends the response,
// unless an [http.MaxBytesReader] has stopped the reading. MaxBytesReader cannot
// tell the server so through a wrapped writer. App and Timeout therefore close the
// connection after a response to a request whose body was partly read, if the
// status is 400 or more or if the last Read filled its buffer.
package web
