package stream

// How a Reader gets its bytes.
//
//  1. Every method is a parser over the buffer. It takes a whole message or asks
//     for more, so there is never half a message outside the buffer to lose.
//  2. A read that may block runs in a goroutine, into the room after the buffered
//     bytes. Until its result is collected, the buffer does not move.
//  3. That goroutine touches only its room and, under call.mu, result. Close
//     touches neither, so the rest of the Reader needs no lock.
//  4. The source is not asked for more while it has an error to report.

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/stream/internal/ioerr"
)

const (
	// quietRead is the size of a read that may stay pending for long, and so is
	// what an idle Reader pins. An idle socket pins nothing.
	quietRead = 2 << 10

	// largestRead keeps a huge BufferSize from being allocated up front.
	largestRead = 1 << maxPooledShift

	// readsPerPoll keeps a source that is always ready from outrunning a cancel.
	readsPerPoll = 16
)

// errNeedMore is how a parser says that its message is not all there.
var errNeedMore = errors.New("stream: need more input")

// A parser is given the buffered bytes. It consumes with [Reader.take].
type parser func(data []byte) ([]byte, error)

type readResult struct {
	n   int
	err error
}

// next is an await point that waits until parse has a result.
func (r *Reader) next(ctx context.Context, skip rejection, parse parser) ([]byte, error) {
	return await.Next(ctx, func() ([]byte, <-chan struct{}, error) { return r.poll(skip, parse) })
}

// poll returns the result of parse, or a channel to wait on.
func (r *Reader) poll(skip rejection, parse parser) ([]byte, <-chan struct{}, error) {
	for range readsPerPoll {
		if r.call.closed.Load() {
			return nil, nil, ErrClosed
		}
		if m := &r.marks.rejected; m.reason&skip == 0 && !m.skipping || r.skipRejected() {
			if message, err := parse(r.buf.bytes()); err != errNeedMore { //nolint:errorlint // never wrapped
				return message, nil, err
			}
		}
		if r.err != nil {
			return nil, nil, r.report()
		}
		if wait := r.fill(); wait != nil {
			return nil, wait, nil
		}
	}
	return nil, await.Closed(), nil
}

// report hands over the source's error, to a parser that needed more.
func (r *Reader) report() error {
	err := r.err
	if !await.Is(err, ioerr.ErrBadCount) { // after that, the place in the stream is unknown
		r.err = nil
	}
	m := &r.marks.rejected
	midSkip := m.skipping || m.reason == longFrame || m.reason == longLine && r.opts.requireNewline
	if err == io.EOF && (r.buf.len() > 0 || midSkip) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// fill takes one step towards more bytes or an error. It returns a channel if
// the next step has to wait.
func (r *Reader) fill() <-chan struct{} {
	switch {
	case r.started:
		return r.collect()
	case !r.src.inMemory && r.src.socket == nil:
		return r.start(r.room())
	case r.attempt():
		return nil
	}
	if r.buf.len() < quietRead { // a longer message would be copied at every pause
		r.buf.trim()
	}
	return r.start(nil)
}

// attempt makes a read that cannot block, on the caller's goroutine, and returns
// false if there is input to wait for. It counts as a pending call, so that the
// source is not touched once Close has returned.
func (r *Reader) attempt() bool {
	c := &r.call
	c.mu.Lock()
	open := !c.closed.Load()
	c.pending = open
	c.mu.Unlock()
	if !open {
		return true
	}
	n, err := r.src.tryRead(r.room())
	c.mu.Lock()
	c.returned()
	c.mu.Unlock()
	if err == errWouldBlock { //nolint:errorlint // never wrapped
		return false
	}
	r.record(n, err)
	return true
}

// room returns the space for the next read.
func (r *Reader) room() []byte {
	size := quietRead
	if r.flowing || r.src.packets {
		size = largestRead
	}
	size = min(size, r.opts.bufferSize)
	if r.src.packets { // only half of a block's free space is sure to be room
		size = r.buf.len() + 2*size
	}
	room := r.buf.room(size)
	r.offered = min(len(room), r.opts.bufferSize)
	return room[:r.offered:r.offered]
}

// start leaves a call pending: a read into room or, on a socket, a wait for input.
func (r *Reader) start(room []byte) <-chan struct{} {
	c := &r.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed.Load() {
		return nil
	}
	r.started, c.pending = true, true
	if socket := r.src.socket; socket != nil {
		go func() { r.finish(0, socket.awaitInput()) }()
	} else {
		go guardCall(func() { r.finish(r.src.read(room)) }, func(err error) { r.finish(0, err) })
	}
	return c.changed.Chan()
}

// finish ends the pending call, on its goroutine.
func (r *Reader) finish(n int, err error) {
	expired := await.Is(err, os.ErrDeadlineExceeded)
	c := &r.call
	c.mu.Lock()
	defer c.mu.Unlock()
	// Our own interrupt is no error. Nor is a socket's deadline, which the next
	// attempt will meet again, unless the user has moved it by then.
	if expired && (c.interrupted || r.src.socket != nil) {
		err = nil
	}
	r.result = readResult{n, err}
	c.returned()
}

// collect takes in the result of the call that was started, or returns a channel
// if it is still pending and r is open.
func (r *Reader) collect() <-chan struct{} {
	c := &r.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pending {
		r.collectLocked()
	} else if !c.closed.Load() {
		return c.changed.Chan()
	}
	return nil
}

// collectLocked needs call.mu, and no call pending.
func (r *Reader) collectLocked() {
	if r.started {
		r.started = false
		r.record(r.result.n, r.result.err)
	}
}

// record takes in the result of a read into the room.
func (r *Reader) record(n int, err error) {
	if n > 0 {
		r.buf.end += n
		r.failure, r.timeout = nil, nil
		// A large read of a socket costs nothing if it finds no input.
		r.flowing = n == r.offered || r.src.socket != nil && n >= quietRead
	}
	switch {
	case err == nil:
	case err == io.EOF && r.failure != nil:
		err = r.failure
	case err != io.EOF && err != io.ErrNoProgress && !ioerr.IsTimeout(err):
		r.failure = err
	}
	if r.err = err; err != nil {
		r.liftable, r.timeout = ioerr.IsLiftableDeadline(err, r.timeout), err
	}
}
