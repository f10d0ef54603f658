// Package stream reads, writes and passes on values without losing any when a
// context is canceled.
//
// # Cancellation
//
// Every call that can wait takes a context as its first argument. Such a call is
// an await point: a place where cancellation takes effect. If the context is
// already done, the call fails, even if it could have finished at once.
//
// A canceled call has no effect. Nothing is consumed or sent, and the same call with
// another context continues from the same place. A call that did take effect
// returns its result, even if the context was canceled in the meantime.
//
// A cancellation error matches both ctx.Err() and [context.Cause]. A cause can be
// any error, including another stream's [io.EOF]. So test for the end of a stream
// with err == io.EOF, and not with [errors.Is].
//
// # Bytes
//
// A [Reader] reads lines, frames, tokens and JSON values from any [io.Reader].
// A [Writer] accepts whole messages from any number of goroutines and sends
// them in the background. [Copy] copies from a Reader to a Writer, and a [Listener]
// accepts connections.
//
// By default these types do not cancel by setting deadlines. A deadline would break a
// TLS handshake or a chunked HTTP body for good, and many files and wrappers have none.
// Instead, a canceled call leaves the underlying Read or Accept running in a
// goroutine, and the next call receives its result. Such a call is said to be
// pending. Close ends that goroutine, so always call Close. On a plain TCP or Unix
// socket, where a deadline is safe, [OwnDeadline] lets a Reader use one, which is faster.
//
// # Values
//
// A [Queue] is like a buffered channel, but anyone may close it, and a sender can
// reserve room before it has a value.
//
// A [Stream] is a sequence from which a consumer takes values one at a time. Each
// request for a value is called a pull. The operators [Map], [MapUnordered],
// [Filter], [Batch], [Merge] and [Until] make a new stream from others, which
// together form a chain. Closing a stream passes each value that was taken from a
// source but not delivered to a discard hook: see [Stream.Close].
//
// [FromBlocking] makes a stream from a receive that takes no context. To give the same
// values to many streams, use a [Broadcast], or a [Watch] if only the latest one matters.
//
// Queues, streams and listeners have a Poll method, so each can be a case of a
// select in package sel. To select on a Reader, use [Reader.Lines] or [Reader.Frames].
//
// # Inspection
//
// For a stream that was made while package inspect was on, inspect lists Map's workers,
// pulls that run in the background, and a pending recv of FromBlocking. Each has the name
// of the function that the stream was given, or else that of its constructor.
package stream
