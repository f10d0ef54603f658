package stream

import (
	"os"

	"github.com/belay/belay/internal/await"
)

// Lines returns a stream of the lines that [Reader.ReadLine] would return, for use in
// a select of package sel or with operators such as [Map]. A line stays in r until it
// is pulled. Each pull counts as a call on r, so do not use r while an operator may
// be pulling in the background. Closing the stream does not close r.
//
// The stream continues after two errors: [ErrTooLong] for one line, and
// [os.ErrDeadlineExceeded], after which the caller must move or clear the source's
// deadline. Any other error ends it, including any other timeout.
//
// A deadline permanently breaks some sources, such as a TLS connection during its
// handshake or a chunked HTTP body. They keep returning the error that they stored,
// and the stream ends when it gets that same error a second time.
func (r *Reader) Lines() *Stream[string] {
	return readStream(r, skipBeforeLine, r.parseLine, func(line []byte) string { return string(line) })
}

// Frames is like [Reader.Lines], but for [Reader.ReadFrame]. Each frame is a copy,
// which the receiver may keep.
func (r *Reader) Frames() *Stream[[]byte] {
	return readStream(r, skipTooLong, r.parseFrame, func(frame []byte) []byte { return append([]byte{}, frame...) })
}

func readStream[T any](r *Reader, skip rejection, parse parser, copyOut func([]byte) T) *Stream[T] {
	return fromPollSource(pollSource[T]{
		poll: func() (v T, _ <-chan struct{}, _ error) {
			msg, wait, err := r.poll(skip, parse)
			if wait == nil && err == nil {
				v = copyOut(msg)
			}
			return v, wait, err
		},
		ends: func(err error) bool { return !r.canContinueAfter(err) },
		wake: func() {
			r.call.Mu.Lock()
			defer r.call.Mu.Unlock()
			r.call.Notify()
		},
	})
}

// canContinueAfter reports whether another read may succeed after err, which the
// last read of a line or a frame returned. It does not look for ErrTooLong in err,
// since a source may return that too, and keep returning it.
func (r *Reader) canContinueAfter(err error) bool {
	switch m := &r.state.rejected; {
	case r.call.Closed():
		return false
	case m.reason&(longLine|longFrame) != 0 && !m.skipping:
		return true
	}
	return r.liftable && await.Is(err, os.ErrDeadlineExceeded)
}
