package stream

import (
	"fmt"
	"io"

	"github.com/belay/belay/internal/arg"
)

// An Option configures a [Reader] or a [Writer].
type Option func(*options)

type options struct {
	bufferSize     int
	maxSize        int
	keepOpen       bool
	requireNewline bool
	ownDeadline    bool
}

// BufferSize sets the most bytes that a [Reader] asks for in one read, and the number
// of unsent bytes at which a [Writer] makes writes wait. The default is 64 KiB. It
// does not limit the size of a message, and the memory is held only while there is
// data to fill it. BufferSize panics if n is not positive.
func BufferSize(n int) Option {
	arg.Positive("stream.BufferSize", "n", n)
	return func(o *options) { o.bufferSize = n }
}

// MaxSize sets the size of the largest message that may be read, peeked or written,
// not counting a line ending, a delimiter or a frame's header. For a larger one the
// call returns [ErrTooLong]. The default is 8 MiB. MaxSize panics if n is not
// positive.
func MaxSize(n int) Option {
	arg.Positive("stream.MaxSize", "n", n)
	return func(o *options) { o.maxSize = n }
}

// KeepOpen makes Close leave the source or destination open. Use it for standard
// input and output, and for anything else that other code will close.
func KeepOpen() Option { return func(o *options) { o.keepOpen = true } }

// RequireNewline makes a [Reader] treat a last line without LF, or a last JSON
// number with nothing after it, as a message that was cut short: the read returns
// [io.ErrUnexpectedEOF]. Use it for every connection, since one that breaks in the
// middle of a line can look like one that ended normally. A [Writer] ignores it.
func RequireNewline() Option { return func(o *options) { o.requireNewline = true } }

// OwnDeadline hands the read deadline of a [*net.TCPConn] or a stream [*net.UnixConn]
// to the [Reader]. The Reader then waits for input on the caller's goroutine, and
// interrupts that wait with a deadline when the context ends. That saves a switch of
// goroutines for each message that has not arrived yet, as in a request and its
// response. It is cheapest when successive calls have the same context.
//
// NewReader clears the read deadline. Until Close or Detach has returned, the caller
// must not set it, with either SetReadDeadline or SetDeadline: use a context with a
// timeout instead. Close and Detach leave the connection with no read deadline. Call one
// of them even if other code closes the connection, because until then the context of an
// earlier call may keep the Reader in memory.
//
// A canceled call still loses nothing, and it leaves no read pending. The exception is
// that the streams from [Reader.Lines] and [Reader.Frames] wait in a goroutine as usual.
//
// On any other source, including a TLS connection or another wrapper, OwnDeadline
// changes nothing. A [Writer] ignores it.
func OwnDeadline() Option { return func(o *options) { o.ownDeadline = true } }

func newOptions(call string, opts []Option) options {
	o := options{bufferSize: 64 << 10, maxSize: 8 << 20}
	for _, opt := range opts {
		arg.NotNil(call, "an option", opt == nil)
		opt(&o)
	}
	return o
}

// closer returns what Close must close, or nil if there is nothing.
func (o *options) closer(target any) io.Closer {
	if c, ok := target.(io.Closer); ok && !o.keepOpen {
		return c
	}
	return nil
}

func (o *options) tooLong() error {
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLong, o.maxSize)
}
