// Package ioerr classifies the errors that readers, writers and listeners return.
//
// Like [await.Is], its functions accept any error, including a nil pointer.
package ioerr

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"reflect"
	"syscall"

	"github.com/belay/belay/internal/await"
)

// ErrBadCount reports a Read or Write that returned a count outside its buffer.
var ErrBadCount = errors.New("stream: impossible count")

// BadCount returns an [ErrBadCount] for a method that returned n for a buffer of
// the given size.
func BadCount(method string, n, size int) error {
	return fmt.Errorf("%w: %s returned %d for %d bytes", ErrBadCount, method, n, size)
}

// IsTimeout reports whether err is a timeout that leaves its source unharmed, as
// far as err itself shows. ETIMEDOUT calls itself a timeout, but means that the
// kernel has given up on the connection.
func IsTimeout(err error) bool {
	timeout, ok := await.AsType[timeoutError](err)
	if !ok || await.Is(err, syscall.ETIMEDOUT) {
		return false
	}
	defer func() { _ = recover() }() // Timeout panics if it reaches a nil pointer
	return timeout.Timeout()
}

type timeoutError interface {
	error
	Timeout() bool
}

// IsLiftableDeadline reports whether err says that a deadline has passed, and a
// later deadline could let the next call succeed. previous is the error of the
// call before, or nil if that call succeeded.
//
// A source that a deadline has permanently broken, such as a TLS connection during
// its handshake or a chunked HTTP body, also returns [os.ErrDeadlineExceeded]. But
// it stores that error and returns the same one again, whereas a working
// connection or file allocates a new error for each call.
func IsLiftableDeadline(err, previous error) bool {
	return await.Is(err, os.ErrDeadlineExceeded) && !shareAllocation(err, previous)
}

// shareAllocation reports whether a and b, or two errors that they wrap at the
// same depth, point to the same variable. Variables of size zero do not count:
// they are sentinels, as os.ErrDeadlineExceeded itself is.
func shareAllocation(a, b error) bool {
	for ; a != nil && b != nil; a, b = await.Unwrap(a), await.Unwrap(b) {
		if t := reflect.TypeOf(a); t.Kind() == reflect.Pointer && t.Elem().Size() > 0 && a == b { //nolint:errorlint // identity is the question
			return true
		}
	}
	return false
}

// IgnoreClosed returns err, or nil if err says that something was already closed.
// That is the normal result for a connection that has both a Reader and a Writer.
func IgnoreClosed(err error) error {
	if await.Is(err, net.ErrClosed) || await.Is(err, fs.ErrClosed) || await.Is(err, io.ErrClosedPipe) {
		return nil
	}
	return err
}

// Join is like [errors.Join], but if only one error is not nil, Join returns it
// without wrapping it.
func Join(a, b error) error {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	}
	return errors.Join(a, b)
}
