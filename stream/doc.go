// Package stream reads, writes and passes on values without losing any to a
// cancellation.
//
// # The rule
//
// A call that can wait takes a context first, and fails if that context is
// already done. A canceled call has no effect: nothing is consumed or sent, and
// the same call with a live context carries on where it left off. A call that
// took effect returns its result, even if the context ended meanwhile.
//
// A cancellation error matches both ctx.Err() and [context.Cause]. A cause can
// be anything, so test for the end of a stream with err == [io.EOF], not with
// [errors.Is].
//
// # Bytes
//
// A [Reader] takes lines, frames, tokens and JSON values from any [io.Reader].
// A [Writer] accepts whole messages from any number of goroutines and sends
// them in the background. [Copy] joins the two, and a [Listener] accepts
// connections.
//
// They do not cancel by setting deadlines, which would break a TLS handshake or
// a chunked HTTP body for good, and which files and wrappers lack. A canceled
// wait leaves one call pending, in a goroutine, and the next wait collects it.
// Close ends that goroutine, so always call Close.
//
// # Values
//
// A [Queue] is a bounded channel that is safe to close, on which a sender can
// reserve room first. A [Stream] is a pulled sequence, shaped by [Map],
// [MapUnordered], [Filter], [Batch], [Merge] and [Until]. Closing a stream
// hands each value that was taken but not delivered to a discard hook.
//
// Queues, streams and listeners have a Poll method, so each can be a case of a
// select in package sel. [Reader.Lines] and [Reader.Frames] make a Reader one.
package stream
