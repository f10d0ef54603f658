//go:build !linux && !darwin

package stream

import (
	"errors"
	"net"
)

// A socket is never made on this system: connections take the general path.
type socket struct{}

func newSocket(net.Conn) *socket { return nil }

func (*socket) tryRead([]byte) (int, error)  { return 0, errors.ErrUnsupported }
func (*socket) awaitInput() error            { return errors.ErrUnsupported }
func (*socket) tryWrite([]byte) (int, error) { return 0, errors.ErrUnsupported }
func (*socket) Write([]byte) (int, error)    { return 0, errors.ErrUnsupported }
