package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/bytebuf"
	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/sysio"
)

// A Reader reads whole messages from an [io.Reader], called its source. It loses
// nothing when a read is canceled: the part of a message that has arrived stays in
// the Reader for the next call of any method.
//
// A Reader is not safe for concurrent use, except that Close may be called at any
// time. Nothing else may read from its source. The bytes that a method returns are
// valid only until the next call, which may overwrite them with later bytes from the
// same source. Copy any that you keep. A Reader shares no memory with any other Reader
// or Writer, so a slice that is kept by mistake never shows another connection's bytes.
// The zero value is not usable.
//
// # Errors
//
// An error from the source is returned after the whole messages that precede it. At
// the end of the source, a method returns [io.EOF] if it is between messages. Within
// a message it returns [io.ErrUnexpectedEOF], and [Reader.Buffered] returns the part
// that arrived.
//
// The call after an error reads from the source again. So the source's own timeout
// loses nothing, and a growing file yields more. If a source fails and from then on
// reports only io.EOF, as a reset connection does, the Reader keeps returning the
// failure.
//
// A broken connection can still look complete. The system reports a reset only once,
// so if a write gets that error, the Reader sees an ordinary end. It also sees one
// when the peer's process exits. Use [RequireNewline] for lines from a connection,
// so that part of a line is never taken for a whole one.
//
// # Bad messages
//
// After ReadLine, ReadFrame, ReadUntil or ReadJSON has returned [ErrTooLong], the
// next call of any of those methods or of ReadToken skips that message, without
// storing it, and reads what follows. The exception is that ReadLine does not skip
// a JSON value: see [Reader.ReadJSON].
//
// Until such a call, Read, ReadFull, Peek, ReadAll and [Copy] return the bytes of the
// long message, so that it can be read in pieces. What they leave of a line or a
// frame is still skipped. If they consume part of any other kind of message, the rest
// is not skipped, and the next call starts where they stopped.
type Reader struct {
	// Only the current method call uses these.
	buf      bytebuf.Buffer
	state    parseState
	err      error // from the source; it is reported after the bytes in buf
	failure  error // the source's last failure, unless bytes have arrived since
	lastErr  error // the source's last error of any kind, unless bytes have arrived since
	readSize int   // how many bytes the last read asked for
	expected int   // how many bytes the last read suggests that the next will find
	liftable bool  // lastErr is a deadline that the user can lift
	started  bool  // a read was started, and its result has not been collected

	opts options
	src  sysio.Source
	call iocall.Tracker

	inline *iocall.Inline // not nil if r owns the source's deadline

	result readResult // of the read that returned last; guarded by call.Mu
}

// NewReader returns a Reader that reads from src. It reads nothing until a method
// needs input. The caller must call [Reader.Close] or [Reader.Detach] when done.
func NewReader(src io.Reader, opts ...Option) *Reader {
	arg.NotNil("stream.NewReader", "src", src == nil)
	r := &Reader{opts: newOptions("stream.NewReader", opts)}
	r.state = parseState{atStart: true, active: true}
	r.src, r.call.Interrupter = sysio.NewSource(src)
	r.call.Closer = r.opts.closer(src)
	if r.opts.ownDeadline && r.src.StreamConn {
		r.inline = iocall.NewInline(&r.call)
	}
	return r
}

// Read waits for at least one byte, and copies up to len(p) bytes into p. It returns
// bytes or an error, never both. If p is empty, it does not wait for input.
//
// # Cancel safety
//
// A canceled Read consumes nothing. Read does not use p after it has returned.
func (r *Reader) Read(ctx context.Context, p []byte) (int, error) {
	data, err := r.next(ctx, skipNothing, func(data []byte) ([]byte, error) {
		if len(data) == 0 && len(p) > 0 {
			return nil, errNeedMore
		}
		return r.take(min(len(data), len(p))), nil
	})
	return copy(p, data), err
}

// ReadFull reads exactly len(p) bytes into p. If it returns an error, p is unchanged.
// If p is longer than [MaxSize], it returns [ErrTooLong].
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

// Peek returns the next n bytes without consuming them. If the source ends sooner,
// Peek returns an error, and [Reader.Buffered] returns the bytes that did arrive. If
// n is larger than [MaxSize], Peek returns [ErrTooLong]. It panics if n is negative.
//
// # Cancel safety
//
// A canceled Peek consumes nothing.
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

// ReadAll reads until the source ends, and returns a copy of the bytes, which the
// caller may keep. A successful call returns nil, not [io.EOF]. If there are more
// than [MaxSize] bytes, it returns [ErrTooLong].
//
// # Cancel safety
//
// A ReadAll that is canceled or fails consumes nothing.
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

// Buffered returns the bytes that have been read from the source but not consumed.
// It neither waits nor consumes them, and it may be called after Close.
func (r *Reader) Buffered() []byte {
	r.collect()
	return r.buf.Bytes()
}

// Bind returns an [io.Reader] whose Read calls [Reader.Read] with ctx.
//
// A canceled Read loses nothing in r, but most decoders cannot continue after an
// error: [bufio.Scanner], [encoding/json.Decoder] and gzip all stop permanently. To
// be able to continue after a cancellation, read a whole message with one of r's
// methods, and then decode it.
func (r *Reader) Bind(ctx context.Context) io.Reader {
	arg.NotNil("stream.Reader.Bind", "ctx", ctx == nil)
	return boundReader{ctx, r}
}

type boundReader struct {
	ctx context.Context
	r   *Reader
}

func (b boundReader) Read(p []byte) (int, error) { return b.r.Read(b.ctx, p) }

// Detach closes r but leaves the source open. It returns the bytes that were read
// from the source and not consumed, which the caller may keep. Those bytes, followed
// by the source, are the rest of the stream, as a protocol upgrade needs. If r holds
// an error from the source that it has not yet returned, that error is dropped. After
// Detach, Close does nothing.
//
// If a canceled call left a read pending, Detach interrupts it on the sources that
// [Reader.Close] lists. On any other source it waits for the read to return.
//
// # Cancel safety
//
// After a canceled Detach, r is still open and has all of its bytes.
func (r *Reader) Detach(ctx context.Context) ([]byte, error) {
	rest, err := await.Next(ctx, func() ([]byte, <-chan struct{}, error) {
		c := &r.call
		c.Mu.Lock()
		defer c.Mu.Unlock()
		switch {
		case c.Closed():
			return nil, nil, ErrClosed
		case c.Pending():
			c.Interrupt()
			return nil, c.Changed(), nil
		}
		c.MarkClosed()
		r.collectLocked()
		rest := r.buf.Bytes()
		r.buf = bytebuf.Buffer{}
		return rest, nil, nil
	})
	if err == nil {
		r.release()
	}
	return rest, err
}

// Close closes r. It also closes the source, if that is an [io.Closer] and [KeepOpen]
// was not given. It is not an error if the source is already closed. From then on,
// calls on r return [ErrClosed], including one that is waiting. Close may be called
// from any goroutine, and a second call returns the same result as the first.
//
// If a canceled call left a read pending, Close waits for it. Closing the source ends
// most reads. If the source is left open, Close can interrupt a read from a
// [*net.TCPConn], a [*net.UnixConn] and, on Linux and macOS, an [*os.File] that is a
// terminal or a pipe, such as standard input. Doing so clears their read deadline.
//
// The source's Close runs concurrently with the pending read. If that is not safe, as
// with a decompressor, use KeepOpen, and close the decompressor's own source.
//
// # Cancel safety
//
// Close takes no context. If the pending read and the source's Close have not both
// returned after one second, Close returns [ErrStuck]. A stuck read keeps its
// goroutine, and the next bytes of the source go to that read and are lost.
func (r *Reader) Close() error {
	return r.call.Close(func(err error) error {
		r.release()
		return err
	})
}

// release frees what r holds besides its source and its buffer. r must be closed.
func (r *Reader) release() {
	r.src.Release()
	if r.inline != nil {
		r.inline.Release()
	}
}
