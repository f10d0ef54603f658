package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ioerr"
)

var errLineHasLF = errors.New("stream: a line must not contain LF")

// A Writer accepts each message whole or not at all, and sends what it accepted in
// the background, in order. Messages that pile up are sent together. There is no
// need to flush to get them on their way. The destination sees a stream of bytes,
// so one that makes a packet of each Write, such as UDP, may get several in one.
//
// Any number of goroutines may write. A write waits while [BufferSize] bytes are
// unsent, first come, first served, so a peer that stops reading holds that much
// and one message. A write copies its message, and the Writer must be its
// destination's only writer. The zero value is not usable.
//
// A nil error from a write means accepted, not sent. The destination's first
// error, even a timeout, stops the sending for good, and every later call returns
// it. End a Writer with [Writer.Shutdown] to learn that everything went out.
type Writer struct {
	opts   options
	dst    io.Writer
	socket *socket // if not nil, it is dst
	call   ioCall

	// Guarded by call.mu.
	sending   byteBuffer // the pending call reads it; only its goroutine changes it
	queued    byteBuffer // follows sending
	sent      int64
	waiting   await.Line[outgoing]
	refusing  bool  // Shutdown or Close has begun
	err       error // the destination's
	idleSince time.Time
}

// An UnsentError reports that a [Writer] was closed before it had sent all that it
// accepted.
type UnsentError struct {
	// Data is what the destination did not take, framing included. It may start in
	// mid-message. Beside [ErrStuck], its start may yet be sent.
	Data []byte
}

// Error gives the number of bytes.
func (e *UnsentError) Error() string {
	return fmt.Sprintf("stream: closed with %d bytes unsent", len(e.Data))
}

// NewWriter returns a Writer to dst. The caller must end it with [Writer.Shutdown]
// or [Writer.Close].
func NewWriter(dst io.Writer, opts ...Option) *Writer {
	arg.NotNil("stream.NewWriter", "dst", dst == nil)
	w := &Writer{opts: newOptions("stream.NewWriter", opts), dst: dst}
	w.call.closer = w.opts.closer(dst)
	if conn := exactConn(dst); conn != nil {
		w.call.interrupter = deadlineSetter(conn.SetWriteDeadline)
		if w.socket = newSocket(conn); w.socket != nil {
			w.dst = w.socket
		}
	} else if file, ok := dst.(*os.File); ok {
		w.call.interrupter = deadlineSetter(file.SetWriteDeadline)
	}
	return w
}

// Write accepts p as one message. A p longer than [MaxSize] gives [ErrTooLong].
//
// # Cancel safety
//
// If Write returns an error, no byte of p has been sent or will be.
func (w *Writer) Write(ctx context.Context, p []byte) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	return w.write(ctx, outgoing{body: p})
}

// WriteLine accepts p and an LF as one message. It refuses a p that holds an LF,
// which would be read as two. For CRLF, end p with a CR.
//
// # Cancel safety
//
// If WriteLine returns an error, no byte of the line has been sent or will be.
func (w *Writer) WriteLine(ctx context.Context, p []byte) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	if bytes.IndexByte(p, '\n') >= 0 {
		return errLineHasLF
	}
	return w.write(ctx, outgoing{body: p, line: true})
}

// WriteFrame accepts a 4-byte big-endian length and p as one message.
//
// # Cancel safety
//
// If WriteFrame returns an error, no byte of the frame has been sent or will be.
func (w *Writer) WriteFrame(ctx context.Context, p []byte) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	if uint64(len(p)) > math.MaxUint32 {
		return fmt.Errorf("%w: a frame holds less than 4 GiB", ErrTooLong)
	}
	return w.write(ctx, outgoing{body: p, frame: true})
}

// WriteJSON accepts the [json.Marshal] of v and an LF as one message.
//
// # Cancel safety
//
// If WriteJSON returns an error, no byte of the value has been sent or will be.
func (w *Writer) WriteJSON(ctx context.Context, v any) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	p, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return w.write(ctx, outgoing{body: p, line: true})
}

// An outgoing is a message that has not been accepted yet.
type outgoing struct {
	body        []byte
	frame, line bool
}

func (m outgoing) appendTo(b *byteBuffer) {
	if m.frame {
		var header [frameHeader]byte
		binary.BigEndian.PutUint32(header[:], uint32(len(m.body)))
		b.append(header[:])
	}
	b.append(m.body)
	if m.line {
		b.append([]byte{'\n'})
	}
}

// Flush waits until the destination has taken every message that was accepted
// before the call. It does not call a Flush or Sync method of the destination.
//
// # Cancel safety
//
// Flush only waits. If it is canceled, the sending goes on.
func (w *Writer) Flush(ctx context.Context) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	return w.flush(ctx)
}

// Bind returns an [io.Writer] whose Write is [Writer.Write] under ctx. A slice
// longer than [MaxSize] becomes several messages, and the count tells how much of
// it was accepted.
func (w *Writer) Bind(ctx context.Context) io.Writer {
	arg.NotNil("stream.Writer.Bind", "ctx", ctx == nil)
	return boundWriter{ctx, w}
}

type boundWriter struct {
	ctx context.Context
	w   *Writer
}

func (b boundWriter) Write(p []byte) (n int, err error) {
	for {
		size := min(len(p)-n, b.w.opts.maxSize)
		if err := b.w.Write(b.ctx, p[n:n+size]); err != nil {
			return n, err
		}
		if n += size; n == len(p) {
			return n, nil
		}
	}
}

// Shutdown refuses further messages, flushes, and closes. It returns nil only if
// the destination has taken everything that was accepted.
//
// # Cancel safety
//
// Shutdown always takes effect. It waits for the flush and for the destination's
// Close for as long as ctx is live. If ctx ends first, or already has, Shutdown
// continues as [Writer.Close] does, and returns ctx's error joined to that result.
// So it can return up to a second after ctx has ended.
func (w *Writer) Shutdown(ctx context.Context) error {
	w.refuse()
	canceled := await.Check(ctx)
	if canceled == nil && w.flush(ctx) != nil {
		canceled = await.Err(ctx) // finishClose reports any other reason
	}
	err := w.call.shutdown(ctx, w.finishClose)
	if canceled == nil && await.Is(err, ErrStuck) {
		canceled = await.Err(ctx)
	}
	return ioerr.Join(canceled, err)
}

// Close ends w without flushing, and closes the destination, if that is an
// [io.Closer] and [KeepOpen] was not given. One that is already closed is no
// error. Calls on w, those that are waiting too, then give [ErrClosed]. Close may
// be called from any goroutine, and a second call returns what the first did.
//
// If accepted bytes remain, the error holds an [*UnsentError] with them. It also
// matches the destination's error, if there was one.
//
// Close waits for a write in progress. Closing the destination ends most writes.
// With it left open, Close can interrupt a write to a [*net.TCPConn], a
// [*net.UnixConn] or an [*os.File] that has deadlines. That clears their write
// deadline. Calling [os.File.Fd] makes a file blocking, and then its writes cannot
// be interrupted. On macOS the same goes for a connection, after a call of Fd on
// the result of its File method. SyscallConn gives the descriptor without that effect.
//
// The destination's Close runs beside the write in progress. If that is not safe,
// as with a compressor, use KeepOpen and close it after a successful Shutdown.
//
// # Cancel safety
//
// Close takes no context. If the write in progress and the destination's Close
// take over a second, it gives up with [ErrStuck].
func (w *Writer) Close() error {
	w.refuse()
	return w.call.close(w.finishClose)
}

// finishClose adds the destination's error and the unsent bytes to err, which is
// the result of closing.
func (w *Writer) finishClose(err error) error {
	w.call.mu.Lock()
	defer w.call.mu.Unlock()
	err = ioerr.Join(w.err, err)
	if w.unsent() > 0 {
		err = ioerr.Join(&UnsentError{slices.Concat(w.sending.bytes(), w.queued.bytes())}, err)
	}
	w.queued.release()
	return err
}
