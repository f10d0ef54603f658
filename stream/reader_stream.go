package stream

import (
	"os"

	"github.com/belay/belay/internal/await"
)

// Lines returns a stream of what [Reader.ReadLine] returns, which makes r a source
// for package sel and for pipelines. A line not yet pulled stays in r. Each pull
// counts as a call on r, so do not use r while an operator pulls in the background.
// Closing the stream leaves r open.
//
// The stream continues after two errors: [ErrTooLong] for one line, and
// [os.ErrDeadlineExceeded], after which the caller must move or clear the source's
// deadline. Any other error ends it, including any other timeout.
//
// A deadline breaks some sources for good, such as a TLS connection during its
// handshake or a chunked HTTP body. They keep returning the error that they stored,
// and the stream ends when it gets that same error a second time.
func (r *Reader) Lines() *Stream[string] {
	return readStream(r, skipBeforeLine, r.parseLine, func(line []byte) string { return string(line) })
}

// Frames is [Reader.Lines] for [Reader.ReadFrame]. Each frame is a copy, which the
// receiver may keep.
func (r *Reader) Frames() *Stream[[]byte] {
	return readStream(r, skipTooLong, r.parseFrame, func(frame []byte) []byte { return append([]byte{}, frame...) })
}

func readStream[T any](r *Reader, skip rejection, parse parser, keep func([]byte) T) *Stream[T] {
	return fromPollable(pollable[T]{
		poll: func() (v T, _ <-chan struct{}, _ error) {
			message, wait, err := r.poll(skip, parse)
			if wait == nil && err == nil {
				v = keep(message)
			}
			return v, wait, err
		},
		ends: func(err error) bool { return !r.canContinueAfter(err) },
		wake: func() {
			r.call.mu.Lock()
			defer r.call.mu.Unlock()
			r.call.changed.Notify()
		},
	})
}

// canContinueAfter reports whether another read may succeed after err, which the
// last read of a line or a frame returned. It does not look for ErrTooLong in err,
// since a source may return that too, and for good.
func (r *Reader) canContinueAfter(err error) bool {
	switch m := &r.marks.rejected; {
	case r.call.closed.Load():
		return false
	case m.reason&(longLine|longFrame) != 0 && !m.skipping:
		return true
	}
	return r.liftable && await.Is(err, os.ErrDeadlineExceeded)
}
