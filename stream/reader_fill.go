package stream

// This file fills a Reader's buffer. Invariants:
//
//  1. Every method is a parser that looks at the buffer. It consumes a whole message
//     or asks for more input, so no partial message is ever held outside the buffer,
//     where a cancellation could lose it.
//  2. A read that may block runs in a goroutine, and reads into the free space after
//     the buffered bytes. The buffer does not move until its result is collected.
//     The exception is a call with a context under OwnDeadline: see fillInline.
//  3. That goroutine uses only that space and, holding call.Mu, the result field.
//     Close uses neither, so the rest of the Reader needs no lock.
//  4. The source is not read while the Reader holds an error that it has not returned.

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/ioerr"
	"github.com/belay/belay/stream/internal/sysio"
)

const (
	// maxRead limits one read, so that a huge BufferSize is not allocated in advance.
	maxRead = 1 << 20

	// readsPerPoll limits the reads between two checks of the context, so that a call
	// on a source that is always ready can still be canceled.
	readsPerPoll = 16
)

// errNeedMore is returned by a parser when the buffer does not hold a whole message.
var errNeedMore = errors.New("stream: need more input")

// A parser looks for a message in data, which is the buffered bytes. It consumes
// bytes by calling [Reader.take].
type parser func(data []byte) ([]byte, error)

type readResult struct {
	n   int
	err error
}

// next waits until parse has a result. It is an await point. If the buffer starts
// with a message that was rejected for one of the reasons in skip, next first skips it.
func (r *Reader) next(ctx context.Context, skip rejection, parse parser) ([]byte, error) {
	fill := r.fill
	if r.inline != nil {
		fill = func() <-chan struct{} { return r.fillInline(ctx) }
	}
	return await.Next(ctx, func() ([]byte, <-chan struct{}, error) { return r.fillAndParse(fill, skip, parse) })
}

// poll is like next, but instead of waiting it returns a channel to wait on.
func (r *Reader) poll(skip rejection, parse parser) ([]byte, <-chan struct{}, error) {
	return r.fillAndParse(r.fill, skip, parse)
}

// fillAndParse calls fill until parse has a result or fill returns a channel.
func (r *Reader) fillAndParse(fill func() <-chan struct{}, skip rejection, parse parser) ([]byte, <-chan struct{}, error) {
	for range readsPerPoll {
		if r.call.Closed() {
			return nil, nil, ErrClosed
		}
		if m := &r.state.rejected; m.reason&skip == 0 && !m.skipping || r.skipRejected() {
			if msg, err := parse(r.buf.Bytes()); err != errNeedMore { //nolint:errorlint // never wrapped
				return msg, nil, err
			}
		}
		if r.err != nil {
			return nil, nil, r.takeError()
		}
		if wait := fill(); wait != nil {
			return nil, wait, nil
		}
	}
	return nil, await.Closed(), nil
}

// takeError returns the source's error for a parser that needed more input, and
// clears it so that the next call reads again.
func (r *Reader) takeError() error {
	err := r.err
	if !await.Is(err, ioerr.ErrBadCount) { // after a bad count, the position in the stream is unknown
		r.err = nil
	}
	m := &r.state.rejected
	inRejected := m.skipping || m.reason == longFrame || m.reason == longLine && r.opts.requireNewline
	if err == io.EOF && (r.buf.Len() > 0 || inRejected) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// fill makes or starts a read, or collects the result of one. It returns a channel if
// the caller must wait before calling it again.
func (r *Reader) fill() <-chan struct{} {
	switch {
	case r.started:
		return r.collect()
	case r.src.WorthTrying() && r.tryRead():
		return nil
	case r.src.Socket == nil:
		return r.start(r.room())
	}
	r.trim()
	return r.start(nil)
}

// trim gives up the buffer's free space before a wait that needs none.
func (r *Reader) trim() {
	if r.buf.Len() < sysio.SmallRead { // a longer message would be copied at every pause
		r.buf.Trim()
	}
}

// fillInline is like fill, but waits for input on the caller's goroutine. If ctx ends or
// r is closed first, it returns a closed channel.
func (r *Reader) fillInline(ctx context.Context) <-chan struct{} {
	switch {
	case r.started: // by a poll
		return r.collect()
	case r.src.WorthTrying() && r.tryRead():
		return nil
	}
	if !r.inline.Begin(ctx) {
		return await.Closed()
	}
	var result readResult
	if socket := r.src.Socket; socket != nil && max(r.expected, r.buf.Cap()) > sysio.ShortMessage {
		r.trim() // so that an idle connection holds no large buffer
		result.err = socket.WaitForInput()
	} else {
		result.n, result.err = r.src.Read(r.room())
	}
	interrupted := r.inline.End()
	r.recordRead(result.n, r.sourceError(result.err, interrupted))
	if interrupted {
		return await.Closed()
	}
	return nil
}

// tryRead makes a read that cannot block, on the caller's goroutine. It reports false
// if the caller must wait for input. The read is recorded as a pending call, so that
// the source is not used after Close has returned.
func (r *Reader) tryRead() bool {
	c := &r.call
	c.Mu.Lock()
	open := !c.Closed()
	if open {
		c.Begin()
	}
	c.Mu.Unlock()
	if !open {
		return true
	}
	n, err := r.src.TryRead(r.room())
	c.Mu.Lock()
	c.End()
	c.Mu.Unlock()
	if err == sysio.ErrWouldBlock { //nolint:errorlint // never wrapped
		return false
	}
	r.recordRead(n, err)
	return true
}

// room returns the space for the next read, and records its size.
func (r *Reader) room() []byte {
	size := max(r.expected, sysio.SmallRead)
	if r.src.Packets {
		size = maxRead
	}
	size = min(size, r.opts.bufferSize)
	if r.src.Packets { // up to half of a block's free space may lie before the bytes
		size = r.buf.Len() + 2*size
	}
	room := r.buf.Room(size)
	r.readSize = min(len(room), r.opts.bufferSize)
	return room[:r.readSize:r.readSize]
}

// start starts a pending call, which reads into room or, on a socket, only waits for
// input. It returns a channel to wait on, or nil if r is closed.
func (r *Reader) start(room []byte) <-chan struct{} {
	c := &r.call
	c.Mu.Lock()
	defer c.Mu.Unlock()
	if c.Closed() {
		return nil
	}
	r.started = true
	c.Begin()
	if socket := r.src.Socket; socket != nil {
		go func() { r.finish(0, socket.WaitForInput()) }()
	} else {
		go iocall.Run(func() { r.finish(r.src.Read(room)) }, func(err error) { r.finish(0, err) })
	}
	return c.Changed()
}

// finish records the result of the pending call. It runs on that call's goroutine.
func (r *Reader) finish(n int, err error) {
	c := &r.call
	c.Mu.Lock()
	defer c.Mu.Unlock()
	r.result = readResult{n, r.sourceError(err, c.Interrupted())}
	c.End()
}

// sourceError returns the error to report for a call that waited and returned err.
// A timeout that the Reader caused is not an error. Neither is a socket's deadline:
// the next tryRead reports that, unless the user has moved it by then.
func (r *Reader) sourceError(err error, interrupted bool) error {
	if err != nil && (interrupted || r.src.Socket != nil) && await.Is(err, os.ErrDeadlineExceeded) {
		return nil
	}
	return err
}

// collect records the result of the call that was started. If that call is still
// pending and r is open, collect returns a channel to wait on instead.
func (r *Reader) collect() <-chan struct{} {
	c := &r.call
	c.Mu.Lock()
	defer c.Mu.Unlock()
	if !c.Pending() {
		r.collectLocked()
	} else if !c.Closed() {
		return c.Changed()
	}
	return nil
}

// collectLocked must be called with call.Mu held and no call pending.
func (r *Reader) collectLocked() {
	if r.started {
		r.started = false
		r.recordRead(r.result.n, r.result.err)
	}
}

// recordRead adds the n bytes that were read to the buffer, and stores err.
func (r *Reader) recordRead(n int, err error) {
	if n > 0 {
		r.buf.Commit(n)
		r.failure, r.lastErr = nil, nil
		r.expected = r.expectedAfter(n)
	}
	switch {
	case err == nil:
	case err == io.EOF && r.failure != nil:
		err = r.failure
	case err != io.EOF && err != io.ErrNoProgress && !ioerr.IsTimeout(err):
		r.failure = err
	}
	r.err = err
	if err != nil {
		r.liftable = ioerr.IsLiftableDeadline(err, r.lastErr)
		r.lastErr = err
	}
}

// expectedAfter returns how many bytes to ask for after a read that returned n. The
// size grows in steps, so that a message of a few kilobytes does not cost each of many
// connections a whole BufferSize.
func (r *Reader) expectedAfter(n int) int {
	switch {
	case n == r.readSize:
		return 8 * min(n, maxRead/8)
	case r.src.Socket != nil: // a large read that finds no input holds no memory
		return min(n+1, maxRead)
	}
	return 0
}
