package stream

import "errors"

var (
	// ErrTooLong reports a message larger than [MaxSize]. The errors that match
	// it give the limit.
	ErrTooLong = errors.New("stream: message too long")

	// ErrFull reports a [Queue] with no room.
	ErrFull = errors.New("stream: queue full")

	// ErrClosed reports the use of something that has been closed.
	ErrClosed = errors.New("stream: closed")

	// ErrStuck reports that Close gave up on a call that it could not
	// interrupt. That call's goroutine remains until the call returns.
	ErrStuck = errors.New("stream: a pending call could not be interrupted")
)
