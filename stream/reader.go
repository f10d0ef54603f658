package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// A Reader reads whole messages from an [io.Reader], and loses nothing when a
// read is canceled: the part of a message that has arrived stays in the Reader,
// for the next call of any method.
//
// A Reader serves one call at a time, and must be its source's only reader. Only
// Close may be called beside another method. The bytes that a method returns are
// valid until the next call, which may reuse them, even for another Reader: copy
// what you keep. The zero value is not usable.
//
// # Errors
//
// An error of the source comes after the whole messages that precede it. At the
// end of the source, a method returns [io.EOF] between messages, and
// [io.ErrUnexpectedEOF] within one, whose bytes stay in [Reader.Buffered].
//
// The call after an error asks the source again. So a timeout of the source's own
// loses nothing, and a growing file yields more. If a source fails and from then
// on reports only its end, as a reset connection does, the Reader keeps returning
// the failure.
//
// A broken connection can still look complete. The system reports a reset once, so
// if a write gets that error, the Reader sees an ordinary end. So it does when the
// peer dies. Use [RequireNewline] for lines from a connection, so that part of a
// line is never taken for a whole one.
//
// # Bad messages
//
// After ReadLine, ReadFrame, ReadUntil or ReadJSON has returned [ErrTooLong], the
// next call of any of those methods or of ReadToken skips that message, without
// storing it, and reads what follows. The exception is that ReadLine does not skip
// a JSON value: see [Reader.ReadJSON].
//
// Until then, Read, ReadFull, Peek, ReadAll and [Copy] return the bytes of the
// message, so it can be read in pieces. What they leave of a line or a frame is
// still skipped. Once they have consumed part of any other message, nothing more
// of it is skipped.
type Reader struct {
	// These belong to the call being served.
	buf      byteBuffer
	marks    readMarks
	err      error // the source's, to follow the bytes in buf
	failure  error // the source's last, unless bytes have come since
	timeout  error // the source's last of any kind, unless bytes have come since
	liftable bool  // that error was a deadline that the user can lift
	offered  int   // the size of the last read
	flowing  bool  // the last read suggests that more is waiting
	started  bool  // a call was started, and its result is not yet collected

	opts options
	src  readSource
	call ioCall

	result readResult // of the call that returned last; guarded by call.mu
}

// NewReader returns a Reader of src. It reads nothing until it is asked to. The
// caller must end it with [Reader.Close] or [Reader.Detach].
func NewReader(src io.Reader, opts ...Option) *Reader {
	arg.NotNil("stream.NewReader", "src", src == nil)
	r := &Reader{opts: newOptions("stream.NewReader", opts)}
	r.marks = readMarks{atStart: true, set: true}
	r.src, r.call.interrupter = newReadSource(src)
	r.call.closer = r.opts.closer(src)
	return r
}

// Read waits for at least one byte, and copies up to len(p) into p. It returns
// bytes or an error, never both. With an empty p it does not wait.
//
// # Cancel safety
//
// A canceled Read consumes nothing, and p is not touched after it returns.
func (r *Reader) Read(ctx context.Context, p []byte) (int, error) {
	data, err := r.next(ctx, skipNothing, func(data []byte) ([]byte, error) {
		if len(data) == 0 && len(p) > 0 {
			return nil, errNeedMore
		}
		return r.take(min(len(data), len(p))), nil
	})
	return copy(p, data), err
}

// ReadFull fills p, or fails and leaves it alone. A p longer than [MaxSize] gives
// [ErrTooLong].
//
// # Cancel safety
//
// A canceled ReadFull consumes nothing, unlike an interrupted [io.ReadFull].
func (r *Reader) ReadFull(ctx context.Context, p []byte) error {
	if _, err := r.Peek(ctx, len(p)); err != nil {
		return err
	}
	copy(p, r.take(len(p)))
	return nil
}

// Peek returns the next n bytes without consuming them. If the source ends
// sooner, [Reader.Buffered] has what there is. An n above [MaxSize] gives
// [ErrTooLong], and a negative one panics.
//
// # Cancel safety
//
// Peek never consumes anything.
func (r *Reader) Peek(ctx context.Context, n int) ([]byte, error) {
	arg.NotNegative("stream.Reader.Peek", "n", n)
	return r.next(ctx, skipNothing, func(data []byte) ([]byte, error) {
		switch {
		case n > r.opts.maxSize:
			return nil, r.opts.tooLong()
		case n > len(data):
			return nil, errNeedMore
		}
		return data[:n:n], nil
	})
}

// ReadAll reads to the end of the source, which is then no error. The result is
// a copy that the caller may keep. More than [MaxSize] bytes give [ErrTooLong].
//
// # Cancel safety
//
// A ReadAll that is canceled, or fails, consumes nothing.
func (r *Reader) ReadAll(ctx context.Context) ([]byte, error) {
	return r.next(ctx, skipNothing, func(data []byte) ([]byte, error) {
		switch {
		case len(data) > r.opts.maxSize:
			return nil, r.opts.tooLong()
		case r.err != io.EOF:
			return nil, errNeedMore
		}
		r.err = nil
		return append([]byte{}, r.take(len(data))...), nil
	})
}

// Buffered returns the bytes that have been read from the source and not
// consumed. It does not wait or consume, and it still works after Close.
func (r *Reader) Buffered() []byte {
	r.collect()
	return r.buf.bytes()
}

// Bind returns an [io.Reader] whose Read is [Reader.Read] under ctx.
//
// A canceled Read loses nothing in r, but most decoders do not survive an error:
// [bufio.Scanner], [encoding/json.Decoder] and gzip stop for good. To resume after
// a cancel, read a whole message with one of r's methods, and decode that.
func (r *Reader) Bind(ctx context.Context) io.Reader {
	arg.NotNil("stream.Reader.Bind", "ctx", ctx == nil)
	return boundReader{ctx, r}
}

type boundReader struct {
	ctx context.Context
	r   *Reader
}

func (b boundReader) Read(p []byte) (int, error) { return b.r.Read(b.ctx, p) }

// Detach ends r, leaves the source open, and returns the bytes that were read
// from it and not consumed, for the caller to keep. Those bytes and then the
// source are the rest of the stream, as a protocol upgrade needs. An error of
// the source that r had yet to report is dropped. Afterwards Close does nothing.
//
// If a canceled call left a read pending, Detach withdraws it where
// [Reader.Close] could, and otherwise waits for it to return.
//
// # Cancel safety
//
// After a canceled Detach, r carries on with all its bytes.
func (r *Reader) Detach(ctx context.Context) ([]byte, error) {
	return await.Next(ctx, func() ([]byte, <-chan struct{}, error) {
		c := &r.call
		c.mu.Lock()
		defer c.mu.Unlock()
		switch {
		case c.closed.Load():
			return nil, nil, ErrClosed
		case c.pending:
			c.interrupt()
			return nil, c.changed.Chan(), nil
		}
		c.closed.Store(true)
		c.closeDone.Set()
		r.collectLocked()
		rest := r.buf.bytes()
		r.buf = byteBuffer{}
		return rest, nil, nil
	})
}

// Close ends r and closes the source, if that is an [io.Closer] and [KeepOpen]
// was not given. A source that is already closed is no error. Calls on r, one
// that is waiting too, then give [ErrClosed]. Close may be called from any
// goroutine, and a second call returns what the first did.
//
// Close waits for a read that a canceled call left pending. Closing the source
// ends most reads. With the source left open, Close can withdraw a read from a
// [*net.TCPConn], a [*net.UnixConn] and, on Linux and macOS, an [*os.File] that is
// a terminal or a pipe, such as standard input. That clears their read deadline.
//
// The source's Close runs beside the pending read. If that is not safe, as with a
// decompressor, use KeepOpen and close what lies beneath it.
//
// # Cancel safety
//
// Close takes no context. If the pending read and the source's Close take over a
// second, it gives up with [ErrStuck]. The stuck read keeps its goroutine, and
// will swallow the next bytes of the source.
func (r *Reader) Close() error {
	return r.call.close(func(err error) error { return err })
}
