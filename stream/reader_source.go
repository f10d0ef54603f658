package stream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"

	"github.com/belay/belay/stream/internal/ioerr"
)

// maxStalls is how often in a row a source or a split function may get nowhere.
const maxStalls = 100

var (
	// errWouldBlock is how an attempt on a socket says that it did nothing.
	errWouldBlock = errors.New("stream: would block")
)

// A readSource is an io.Reader, and what its exact type allows beyond a Read in
// a goroutine. An interface would prove nothing: a struct that embeds a
// *net.TCPConn has all its methods, and any Read it likes.
type readSource struct {
	io.Reader
	inMemory bool    // Read cannot block
	packets  bool    // Read drops what does not fit
	socket   *socket // if not nil, it is used in place of Read
}

func newReadSource(src io.Reader) (readSource, interrupter) {
	s := readSource{Reader: src}
	_, s.packets = src.(net.PacketConn)
	switch src := src.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		s.inMemory = true
	case *os.File:
		var stop interrupter
		s.Reader, stop = interruptibleFile(src)
		return s, stop
	}
	if conn := exactConn(src); conn != nil {
		s.socket = newSocket(conn)
		s.packets = s.packets && s.socket == nil
		return s, deadlineSetter(conn.SetReadDeadline)
	}
	return s, nil
}

// exactConn returns v if it is a connection that survives a deadline.
func exactConn(v any) net.Conn {
	switch conn := v.(type) {
	case *net.TCPConn:
		return conn
	case *net.UnixConn:
		return conn
	}
	return nil
}

// read returns bytes or an error, whatever the source does.
func (s *readSource) read(p []byte) (int, error) {
	for range maxStalls {
		n, err := s.Read(p)
		if n < 0 || n > len(p) {
			return 0, ioerr.BadCount("Read", n, len(p))
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// tryRead is the read of a source that is in memory or a socket. It cannot block.
func (s *readSource) tryRead(p []byte) (int, error) {
	if s.socket != nil {
		return s.socket.tryRead(p)
	}
	return s.read(p)
}
