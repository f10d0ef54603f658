//go:build linux || darwin

package sysio

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/belay/belay/stream/internal/iocall"
)

// An interruptibleFile is a terminal, a pipe or a similar file, with a Read that can
// be interrupted.
//
// A non-blocking file obeys a deadline. A blocking one, as standard input usually
// is, does not. Setting O_NONBLOCK is no solution, because that flag is shared with
// the shell and with every other process that has the file open. So Read first waits
// until either the file or a private pipe is readable, and Interrupt writes to that
// pipe. If another reader takes the input after that wait, Read blocks as usual.
type interruptibleFile struct {
	file *os.File
	raw  syscall.RawConn

	mu          sync.Mutex   // guards the fields below
	waiter      *inputWaiter // made by the first wait, and kept until release
	waiting     bool         // a Read is using waiter
	interrupted bool
	released    bool
}

// wrapFile returns a reader of f and, unless f is a regular file, a way to
// interrupt it.
func wrapFile(f *os.File) (io.Reader, iocall.Interrupter) {
	info, statErr := f.Stat()
	raw, err := f.SyscallConn()
	if statErr != nil || err != nil || info.Mode().IsRegular() {
		return f, nil
	}
	wrapped := &interruptibleFile{file: f, raw: raw}
	return wrapped, wrapped
}

func (f *interruptibleFile) Read(p []byte) (int, error) {
	interrupted := false
	// Control fails only if the file is closed, which the Read below reports.
	_ = f.raw.Control(func(fd uintptr) { interrupted = isBlocking(fd) && f.waitForInput(int(fd)) })
	if interrupted {
		return 0, os.ErrDeadlineExceeded
	}
	return f.file.Read(p)
}

// waitForInput reports whether the wait was interrupted. If it cannot wait, for
// example because there are no descriptors left, it returns false at once, and the
// read that follows blocks instead.
func (f *interruptibleFile) waitForInput(fd int) (interrupted bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiter == nil && !f.released {
		f.waiter = newInputWaiter()
	}
	waiter := f.waiter
	if waiter == nil || f.interrupted {
		return f.interrupted
	}

	f.waiting = true
	f.mu.Unlock()
	waiter.wait(fd)
	f.mu.Lock()
	f.waiting = false

	if f.interrupted {
		waiter.clearWake()
	}
	f.closeWaiterIfUnused()
	return f.interrupted
}

func (f *interruptibleFile) Interrupt() {
	iocall.DeadlineSetter(f.file.SetReadDeadline).Interrupt()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiting && !f.interrupted {
		f.waiter.wake()
	}
	f.interrupted = true
}

func (f *interruptibleFile) Resume() {
	iocall.DeadlineSetter(f.file.SetReadDeadline).Resume()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.interrupted = false
}

func (f *interruptibleFile) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.released = true
	f.closeWaiterIfUnused()
}

// closeWaiterIfUnused must be called with f.mu held.
func (f *interruptibleFile) closeWaiterIfUnused() {
	if f.released && !f.waiting && f.waiter != nil {
		f.waiter.close()
		f.waiter = nil
	}
}

// An inputWaiter waits until a descriptor is readable or wake is called. Its own
// descriptors are held as files, so the garbage collector closes them if the user
// forgets to close the Reader.
type inputWaiter struct {
	wakeReader, wakeWriter *os.File // a pipe that is empty between waits
	poller                 poller
}

// newInputWaiter returns nil if it cannot get the descriptors.
func newInputWaiter() *inputWaiter {
	wakeReader, wakeWriter, err := os.Pipe()
	if err != nil {
		return nil
	}
	w := &inputWaiter{wakeReader: wakeReader, wakeWriter: wakeWriter}
	if w.poller.open(int(wakeReader.Fd())) != nil {
		w.close()
		return nil
	}
	return w
}

// wait returns at once if fd cannot be polled, as /dev/null cannot.
func (w *inputWaiter) wait(fd int) {
	for errors.Is(w.poller.wait(fd), syscall.EINTR) {
		continue
	}
}

// Each wake is followed by one clearWake, so neither can block or fail.
func (w *inputWaiter) wake()      { _, _ = w.wakeWriter.Write([]byte{0}) }
func (w *inputWaiter) clearWake() { _, _ = w.wakeReader.Read([]byte{0}) }

func (w *inputWaiter) close() {
	w.poller.close()
	_, _ = w.wakeReader.Close(), w.wakeWriter.Close()
}

// isBlocking reports whether fd is in blocking mode. The answer cannot be cached,
// because a call of [os.File.Fd] changes it.
func isBlocking(fd uintptr) bool {
	flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
	return errno == 0 && flags&syscall.O_NONBLOCK == 0
}
