//go:build linux || darwin

package sysio

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
)

// A Socket reads from or writes to a stream connection. It can do so without blocking,
// which saves a goroutine, and can wait for input without a buffer, which saves
// memory. One Socket is used for one direction, and for one call at a time.
//
// Each system call passes MSG_DONTWAIT, because the descriptor becomes blocking when
// somebody calls Fd on a copy of it. macOS obeys that flag for a receive, but a send
// waits for room regardless (see sosendcheck in XNU's bsd/kern/uipc_socket.c).
type Socket struct {
	conn net.Conn
	raw  syscall.RawConn

	expectsToWait bool

	// The arguments and results of step, stored here so that calls do not allocate.
	step   func(fd uintptr) (done bool)
	op     socketOp
	p      []byte
	n      int
	err    error
	waited bool
	peeked [1]byte
}

type socketOp uint8

const (
	opTryRead socketOp = iota
	opRead
	opWaitForInput
	opTryWrite
	opWrite
)

// newSocket returns a Socket for a result of [asPlainConn], or nil if conn is not an
// open stream connection.
func newSocket(conn net.Conn) *Socket {
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil
	}
	if _, isUnix := conn.(*net.UnixConn); isUnix {
		kind := 0
		_ = raw.Control(func(fd uintptr) { // after a failure, kind is not SOCK_STREAM
			kind, _ = syscall.GetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_TYPE)
		})
		if kind != syscall.SOCK_STREAM {
			return nil
		}
	}
	s := &Socket{conn: conn, raw: raw}
	s.step = s.doStep
	return s
}

// ExpectsToWait reports whether the last read was of a short message that had to be
// waited for. That suggests requests and responses, where the next message will have to
// be waited for too, so that trying to read it first would waste a system call.
func (s *Socket) ExpectsToWait() bool { return s.expectsToWait }

// tryRead reads what has arrived, or returns ErrWouldBlock.
func (s *Socket) tryRead(p []byte) (int, error) { return s.read(opTryRead, p) }

// Read blocks until it has read some input.
func (s *Socket) Read(p []byte) (int, error) { return s.read(opRead, p) }

func (s *Socket) read(op socketOp, p []byte) (int, error) {
	waitedBefore := s.op == opWaitForInput && s.waited
	n, err := s.run(op, p)
	s.expectsToWait = (waitedBefore || s.waited) && 0 < n && n < min(len(p), ShortMessage)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

// WaitForInput blocks until a read may find input. It consumes nothing.
func (s *Socket) WaitForInput() error {
	s.expectsToWait = false
	_, err := s.run(opWaitForInput, s.peeked[:])
	return err
}

// TryWrite writes as much as there is room for, which may be nothing.
func (s *Socket) TryWrite(p []byte) (int, error) { return s.run(opTryWrite, p) }

// Write blocks until it has written all of p.
func (s *Socket) Write(p []byte) (int, error) { return s.run(opWrite, p) }

// run performs op. Its errors have the same form as those of the connection's methods.
func (s *Socket) run(op socketOp, p []byte) (int, error) {
	s.op, s.p, s.n, s.err, s.waited = op, p, 0, nil, false
	var err error
	name := "read"
	if op < opTryWrite {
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
	case s.err == nil || s.err == ErrWouldBlock: //nolint:errorlint // never wrapped
		return s.n, s.err
	}
	return s.n, s.opError(name)
}

func (s *Socket) opError(name string) error {
	err := &net.OpError{
		Op: name, Source: s.conn.LocalAddr(), Addr: s.conn.RemoteAddr(),
		Err: os.NewSyscallError(name, s.err),
	}
	if err.Source != nil {
		err.Net = err.Source.Network()
	}
	return err
}

// doStep is the callback for [syscall.RawConn]. It returns false to be called again
// when the socket is ready.
func (s *Socket) doStep(fd uintptr) (done bool) {
	if s.waited && s.op == opWaitForInput {
		return true
	}
	if runtime.GOOS == "darwin" && s.op == opTryWrite && isBlocking(fd) {
		return true // the send could block, so leave it to the Writer's goroutine
	}
	for {
		n, err := s.syscall(int(fd))
		errno, _ := err.(syscall.Errno) //nolint:errorlint // never wrapped
		switch {
		case err == nil:
			if s.n += n; s.op != opWrite || s.n == len(s.p) {
				return true
			}
		case errno == syscall.EINTR:
		case errno == syscall.EAGAIN:
			if s.op == opTryRead {
				s.err = ErrWouldBlock
			}
			s.waited = s.op != opTryRead && s.op != opTryWrite
			return !s.waited
		default:
			s.err = err
			return true
		}
	}
}

func (s *Socket) syscall(fd int) (n int, err error) {
	switch s.op {
	case opTryRead, opRead:
		n, _, err = syscall.Recvfrom(fd, s.p, syscall.MSG_DONTWAIT)
		raceAfterReceive(fd)
	case opWaitForInput:
		n, _, err = syscall.Recvfrom(fd, s.p, syscall.MSG_DONTWAIT|syscall.MSG_PEEK)
	default:
		const maxSend = 1 << 30 // macOS refuses to send 2 GiB in one call
		rest := s.p[s.n:]
		raceBeforeSend()
		n, err = syscall.SendmsgN(fd, rest[:min(len(rest), maxSend)], nil, nil, syscall.MSG_DONTWAIT)
	}
	return n, err
}
