//go:build linux || darwin

package stream

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
)

// A socket reads or writes a stream connection without blocking, which spares
// the goroutine, and waits for input without a buffer, which spares the memory.
// It serves one direction, and one call at a time.
//
// Each system call says MSG_DONTWAIT, since the descriptor's own mode is lost
// when somebody calls Fd on a copy of it. macOS obeys that flag for a receive, but
// a send waits for room regardless (sosendcheck in XNU's bsd/kern/uipc_socket.c).
type socket struct {
	conn net.Conn
	raw  syscall.RawConn

	conversing bool // see tryRead

	// The arguments and results of step, kept here so that no call allocates.
	step   func(fd uintptr) (done bool)
	op     socketOp
	p      []byte
	n      int
	err    error
	parked bool
	peeked [1]byte
}

type socketOp uint8

const (
	socketTryRead socketOp = iota
	socketAwaitInput
	socketTryWrite
	socketWrite
)

// newSocket takes the result of [exactConn], and returns nil unless it is an
// open stream.
func newSocket(conn net.Conn) *socket {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil
	}
	if _, isUnix := conn.(*net.UnixConn); isUnix {
		kind := 0
		_ = raw.Control(func(fd uintptr) { // after any failure, kind is no stream
			kind, _ = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TYPE)
		})
		if kind != syscall.SOCK_STREAM {
			return nil
		}
	}
	s := &socket{conn: conn, raw: raw}
	s.step = s.doStep
	return s
}

// tryRead reads what has arrived, or returns errWouldBlock.
//
// A short message that had to be waited for is the mark of a conversation, in which
// the next one will have to be waited for too. So the attempt that follows it is
// skipped, and awaitInput, which has to look anyway, finds out.
func (s *socket) tryRead(p []byte) (int, error) {
	if s.conversing {
		s.conversing = false
		return 0, errWouldBlock
	}
	waited := s.parked
	n, err := s.run(socketTryRead, p)
	s.conversing = waited && 0 < n && n < min(len(p), quietRead)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// awaitInput blocks until tryRead is worth calling. It consumes nothing.
func (s *socket) awaitInput() error {
	_, err := s.run(socketAwaitInput, s.peeked[:])
	return err
}

// tryWrite writes as much as there is room for, which may be nothing.
func (s *socket) tryWrite(p []byte) (int, error) { return s.run(socketTryWrite, p) }

// Write blocks until it has written all of p.
func (s *socket) Write(p []byte) (int, error) { return s.run(socketWrite, p) }

// run gives errors the shape that the connection's own methods would.
func (s *socket) run(op socketOp, p []byte) (int, error) {
	s.op, s.p, s.n, s.err, s.parked = op, p, 0, nil, false
	var err error
	name := "read"
	if op < socketTryWrite {
		err = s.raw.Read(s.step)
	} else {
		name, err = "write", s.raw.Write(s.step)
	}
	s.p = nil
	switch {
	case err != nil:
		if opErr, ok := errors.AsType[*net.OpError](err); ok {
			opErr.Op = name
		}
		return s.n, err
	case s.err == nil || s.err == errWouldBlock: //nolint:errorlint // never wrapped
		return s.n, s.err
	}
	return s.n, s.opError(name)
}

func (s *socket) opError(name string) error {
	err := &net.OpError{
		Op: name, Source: s.conn.LocalAddr(), Addr: s.conn.RemoteAddr(),
		Err: os.NewSyscallError(name, s.err),
	}
	if err.Source != nil {
		err.Net = err.Source.Network()
	}
	return err
}

// doStep returns false to be called again once the socket is ready.
func (s *socket) doStep(fd uintptr) (done bool) {
	if s.parked && s.op == socketAwaitInput {
		return true
	}
	if runtime.GOOS == "darwin" && s.op == socketTryWrite && isBlocking(fd) {
		return true // the send could block, so leave it to the Writer's goroutine
	}
	for {
		n, err := s.syscall(int(fd))
		errno, _ := err.(syscall.Errno) //nolint:errorlint // never wrapped
		switch {
		case err == nil:
			if s.n += n; s.op != socketWrite || s.n == len(s.p) {
				return true
			}
		case errno == syscall.EINTR:
		case errno == syscall.EAGAIN:
			if s.op == socketTryRead {
				s.err = errWouldBlock
			}
			s.parked = s.op == socketAwaitInput || s.op == socketWrite
			return !s.parked
		default:
			s.err = err
			return true
		}
	}
}

func (s *socket) syscall(fd int) (n int, err error) {
	switch s.op {
	case socketTryRead:
		n, _, err = syscall.Recvfrom(fd, s.p, syscall.MSG_DONTWAIT)
		raceAfterReceive(fd)
	case socketAwaitInput:
		n, _, err = syscall.Recvfrom(fd, s.p, syscall.MSG_DONTWAIT|syscall.MSG_PEEK)
	default:
		const most = 1 << 30 // macOS refuses 2 GiB at once
		rest := s.p[s.n:]
		raceBeforeSend()
		n, err = syscall.SendmsgN(fd, rest[:min(len(rest), most)], nil, nil, syscall.MSG_DONTWAIT)
	}
	return n, err
}
