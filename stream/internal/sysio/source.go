// Package sysio chooses how to read or write each kind of source and destination,
// and makes the system calls for those that have a better way than a blocking call
// in a goroutine.
//
// It goes by a value's exact type. An interface would prove nothing: a struct that
// embeds a *net.TCPConn has all of its methods, but may have a different Read.
package sysio

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"

	"github.com/belay/belay/stream/internal/iocall"
	"github.com/belay/belay/stream/internal/ioerr"
)

const (
	// SmallRead is the size of a read that may stay pending for a long time, and so
	// is the memory that an idle Reader holds. A socket can wait with none.
	SmallRead = 2 << 10

	// ShortMessage is the size below which one read from a socket is taken for a whole
	// request or response. It is also the size of a bufio.Reader.
	ShortMessage = 4 << 10

	// maxEmptyReads is how many times in a row Read may return neither bytes nor an error.
	maxEmptyReads = 100
)

// ErrWouldBlock reports that a read from a socket found no input. It is never wrapped.
var ErrWouldBlock = errors.New("stream: would block")

// A Source is an [io.Reader], and what is known about it from its type.
type Source struct {
	reader     io.Reader
	InMemory   bool    // a read cannot block
	Packets    bool    // a read drops the part of a packet that does not fit
	StreamConn bool    // it is a TCP or Unix stream socket, which a deadline leaves usable
	Socket     *Socket // if not nil, it is also the reader
}

// NewSource returns the Source for r, and a way to interrupt its reads, which is
// nil if there is none. The caller must call [Source.Release] when it is done.
func NewSource(r io.Reader) (Source, iocall.Interrupter) {
	s := Source{reader: r}
	_, s.Packets = r.(net.PacketConn)
	switch r := r.(type) {
	case *bytes.Reader, *bytes.Buffer, *strings.Reader:
		s.InMemory = true
	case *os.File:
		var interrupter iocall.Interrupter
		s.reader, interrupter = wrapFile(r)
		return s, interrupter
	}
	if conn := asPlainConn(r); conn != nil {
		if s.Socket = newSocket(conn); s.Socket != nil {
			s.reader = s.Socket
		}
		s.Packets = s.Packets && s.Socket == nil
		s.StreamConn = !s.Packets
		return s, iocall.DeadlineSetter(conn.SetReadDeadline)
	}
	return s, nil
}

// asPlainConn returns v if it is a connection that stays usable after a deadline
// has passed, and otherwise nil.
func asPlainConn(v any) net.Conn {
	switch conn := v.(type) {
	case *net.TCPConn:
		return conn
	case *net.UnixConn:
		return conn
	}
	return nil
}

// Read returns a valid count that is not zero, or an error, whatever the underlying
// reader does.
func (s *Source) Read(p []byte) (int, error) {
	for range maxEmptyReads {
		n, err := s.reader.Read(p)
		if n < 0 || n > len(p) {
			return 0, ioerr.BadCount("Read", n, len(p))
		}
		if n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// WorthTrying reports whether s has a TryRead that is likely to find input.
func (s *Source) WorthTrying() bool {
	return s.InMemory || s.Socket != nil && !s.Socket.ExpectsToWait()
}

// TryRead reads without blocking. The source must be in memory or a socket.
func (s *Source) TryRead(p []byte) (int, error) {
	if s.Socket != nil {
		return s.Socket.tryRead(p)
	}
	return s.Read(p)
}

// Release closes the descriptors that s opened for itself, and leaves the
// underlying reader open. It may be called during a Read.
func (s *Source) Release() {
	if f, ok := s.reader.(interface{ release() }); ok {
		f.release()
	}
}
