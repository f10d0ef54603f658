package stream

import "errors"

// Lines returns a stream of what [Reader.ReadLine] returns, which makes r a source
// for package sel and for pipelines. A line not yet pulled stays in r. Each pull
// counts as a call on r, so do not use r while an operator pulls in the background.
// Closing the stream leaves r open.
//
// [ErrTooLong] and a timeout of the source's own pass once, and the stream carries
// on. Any other error ends it.
func (r *Reader) Lines() *Stream[string] {
	return readStream(r, r.parseLine, func(line []byte) string { return string(line) })
}

// Frames is [Reader.Lines] for [Reader.ReadFrame]. Each frame is a copy, which the
// receiver may keep.
func (r *Reader) Frames() *Stream[[]byte] {
	return readStream(r, r.parseFrame, func(frame []byte) []byte { return append([]byte{}, frame...) })
}

func readStream[T any](r *Reader, parse parser, keep func([]byte) T) *Stream[T] {
	return fromPollable(pollable[T]{
		poll: func() (v T, _ <-chan struct{}, _ error) {
			message, wait, err := r.poll(parse)
			if wait == nil && err == nil {
				v = keep(message)
			}
			return v, wait, err
		},
		ends: func(err error) bool { return !errors.Is(err, ErrTooLong) && !isReadTimeout(err) },
		wake: func() {
			r.call.mu.Lock()
			defer r.call.mu.Unlock()
			r.call.changed.Notify()
		},
	})
}
