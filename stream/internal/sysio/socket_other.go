//go:build !linux && !darwin

package sysio

import (
	"errors"
	"net"
)

// A Socket is never made on this system, where a connection is read and written
// like any other source or destination.
type Socket struct{}

func newSocket(net.Conn) *Socket { return nil }

func (*Socket) tryRead([]byte) (int, error) { return 0, errors.ErrUnsupported }

// ExpectsToWait is never called.
func (*Socket) ExpectsToWait() bool { return false }

// Read is never called.
func (*Socket) Read([]byte) (int, error) { return 0, errors.ErrUnsupported }

// WaitForInput is never called.
func (*Socket) WaitForInput() error { return errors.ErrUnsupported }

// TryWrite is never called.
func (*Socket) TryWrite([]byte) (int, error) { return 0, errors.ErrUnsupported }

// Write is never called.
func (*Socket) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }
