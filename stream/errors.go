package stream

import (
	"errors"

	"github.com/belay/belay/stream/internal/iocall"
)

var (
	// ErrTooLong reports a message larger than [MaxSize]. It is returned wrapped in an
	// error that states the limit, so test for it with [errors.Is].
	ErrTooLong = errors.New("stream: message too long")

	// ErrFull reports that a [Queue] has no room.
	ErrFull = errors.New("stream: queue full")

	// ErrClosed reports the use of something that has been closed.
	ErrClosed = errors.New("stream: closed")

	// ErrStuck reports that Close or Shutdown stopped waiting for a call that it could
	// not interrupt. That call's goroutine keeps running until the call returns.
	ErrStuck = iocall.ErrStuck
)
