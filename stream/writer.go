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
	"slices"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/bytebuf"
	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/ioerr"
	"github.com/belay/belay/stream/internal/sysio"
)

var errLineContainsLF = errors.New("stream: a line must not contain LF")

// A Writer writes messages to an [io.Writer], called its destination. It accepts each
// message whole or not at all, and sends the accepted messages in the background, in
// order. They are sent without a call of Flush. Messages that accumulate during one
// Write to the destination are combined in the next, so a destination that makes a
// packet of each Write, such as UDP, may get several messages in one packet.
//
// A Writer is safe for concurrent use. While [BufferSize] or more bytes are unsent,
// writes wait, and they are accepted in the order of their arrival. So a peer that
// stops reading ties up at most that many bytes plus one message. A write copies its
// message. Nothing else may write to the destination. The zero value is not usable.
//
// A nil error from a write means that the message was accepted, not that it was sent.
// The first error from the destination, even a timeout, stops the sending permanently,
// and every later call returns it. To learn whether everything was sent, close the
// Writer with [Writer.Shutdown].
type Writer struct {
	opts  options
	dst   sysio.Destination
	call  iocall.Tracker
	epoch time.Time

	// Guarded by call.Mu.
	sending        bytebuf.Buffer // being written; only the pending call changes it
	queued         bytebuf.Buffer // accepted, and to be written after sending
	sent           int64
	blockedWriters await.WaitQueue[message]
	closing        bool          // Shutdown or Close has begun
	err            error         // the first error from the destination
	burstEnds      time.Duration // on the clock of [Writer.now]; see burstGap
}

// An UnsentError reports that a [Writer] was closed before it had sent everything that
// it had accepted.
type UnsentError struct {
	// Data is the bytes that the destination did not take, including frame headers and
	// line endings. It may start in the middle of a message. If the error also matches
	// [ErrStuck], the stuck write may still send the start of Data.
	Data []byte
}

// Error returns a message with the number of unsent bytes.
func (e *UnsentError) Error() string {
	return fmt.Sprintf("stream: closed with %d bytes unsent", len(e.Data))
}

// NewWriter returns a Writer that writes to dst. The caller must call
// [Writer.Shutdown] or [Writer.Close] when done.
func NewWriter(dst io.Writer, opts ...Option) *Writer {
	arg.NotNil("stream.NewWriter", "dst", dst == nil)
	w := &Writer{opts: newOptions("stream.NewWriter", opts), epoch: time.Now()}
	w.call.Closer = w.opts.closer(dst)
	w.dst, w.call.Interrupter = sysio.NewDestination(dst)
	return w
}

// Write accepts p as one message. It returns [ErrTooLong] if p exceeds [MaxSize].
//
// # Cancel safety
//
// If Write returns an error, no byte of p has been sent or will be.
func (w *Writer) Write(ctx context.Context, p []byte) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	return w.write(ctx, message{body: p})
}

// WriteLine accepts p followed by an LF as one message. It returns an error if p
// contains an LF, since the peer would read two lines. To send CRLF, end p with a CR.
//
// # Cancel safety
//
// If WriteLine returns an error, no byte of the line has been sent or will be.
func (w *Writer) WriteLine(ctx context.Context, p []byte) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	if bytes.IndexByte(p, '\n') >= 0 {
		return errLineContainsLF
	}
	return w.write(ctx, message{body: p, line: true})
}

// WriteFrame accepts a 4-byte big-endian length followed by p as one message.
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
	return w.write(ctx, message{body: p, frame: true})
}

// WriteJSON accepts v, encoded by [json.Marshal] and followed by an LF, as one message.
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
	return w.write(ctx, message{body: p, line: true})
}

// A message is a write that has not been accepted yet.
type message struct {
	body        []byte
	frame, line bool
}

func (m message) appendTo(b *bytebuf.Buffer) {
	if m.frame {
		var header [frameHeaderSize]byte
		binary.BigEndian.PutUint32(header[:], uint32(len(m.body)))
		b.Append(header[:])
	}
	b.Append(m.body)
	if m.line {
		b.Append([]byte{'\n'})
	}
}

// Flush waits until the destination has taken every message that was accepted
// before the call. It does not call a Flush or Sync method of the destination.
//
// # Cancel safety
//
// Flush only waits. If it is canceled, the sending continues.
func (w *Writer) Flush(ctx context.Context) error {
	if err := await.Check(ctx); err != nil {
		return err
	}
	return w.flush(ctx)
}

// Bind returns an [io.Writer] whose Write calls [Writer.Write] with ctx. A slice
// longer than [MaxSize] is written as several messages, and the returned count says
// how many of its bytes were accepted.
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

// Shutdown refuses further messages, flushes w, and closes it. It returns nil only if
// the destination has taken everything that was accepted.
//
// # Cancel safety
//
// Shutdown always takes effect. It waits for the flush and for the destination's
// Close for as long as ctx is live. If ctx ends first, or already has, Shutdown
// continues as [Writer.Close] does, and returns ctx's error joined to that result.
// So it can return up to a second after ctx has ended.
func (w *Writer) Shutdown(ctx context.Context) error {
	w.refuseWrites()
	canceled := await.Check(ctx)
	if canceled == nil && w.flush(ctx) != nil {
		canceled = await.Err(ctx) // finishClose reports any other reason
	}
	err := w.call.Shutdown(ctx, w.finishClose)
	if canceled == nil && await.Is(err, ErrStuck) {
		canceled = await.Err(ctx)
	}
	return ioerr.Join(canceled, err)
}

// Close closes w without flushing it. It also closes the destination, if that is an
// [io.Closer] and [KeepOpen] was not given. It is not an error if the destination is
// already closed. From then on, calls on w return [ErrClosed], including those that
// are waiting. Close may be called from any goroutine, and a second call returns the
// same result as the first.
//
// If accepted bytes remain unsent, the error wraps an [*UnsentError] that holds them.
// It also matches the error from the destination, if there was one.
//
// Close waits for a write in progress. Closing the destination ends most writes. If
// the destination is left open, Close can interrupt a write to a [*net.TCPConn], a
// [*net.UnixConn] or an [*os.File] that supports deadlines. Doing so clears their
// write deadline. Calling [os.File.Fd] makes a file blocking, and then its writes
// cannot be interrupted. On macOS the same is true of a connection, after a call of Fd
// on the result of its File method. Use SyscallConn to get the descriptor instead.
//
// The destination's Close runs concurrently with the write in progress. If that is not
// safe, as with a compressor, use KeepOpen and close it after a successful Shutdown.
//
// # Cancel safety
//
// Close takes no context. If the write in progress and the destination's Close have
// not both returned after one second, Close returns [ErrStuck]. To wait longer, use
// [Writer.Shutdown].
func (w *Writer) Close() error {
	w.refuseWrites()
	return w.call.Close(w.finishClose)
}

// finishClose adds the destination's error and the unsent bytes to err, which is
// the result of closing.
func (w *Writer) finishClose(err error) error {
	w.call.Mu.Lock()
	defer w.call.Mu.Unlock()
	err = ioerr.Join(w.err, err)
	if w.unsent() > 0 {
		err = ioerr.Join(&UnsentError{slices.Concat(w.sending.Bytes(), w.queued.Bytes())}, err)
	}
	w.queued.Release()
	return err
}
