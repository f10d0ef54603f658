//go:build linux || darwin

package stream

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
)

// A wakeableFile is a terminal, a pipe or the like, whose Read can be interrupted.
//
// A non-blocking file obeys a deadline. A blocking one, as standard input
// usually is, does not, and O_NONBLOCK cannot be set for it: the flag is shared
// with the shell and with every other process that has the file. So its Read
// first waits until either the file or a wake pipe is readable. If another
// reader then takes the input, that Read blocks like any other.
type wakeableFile struct {
	file *os.File
	raw  syscall.RawConn

	mu    sync.Mutex
	woken bool     // guarded by mu
	wake  *os.File // guarded by mu; the pipe's write end, during a wait
}

// interruptibleFile returns a reader of f and, unless f is a regular file, the
// means to interrupt it.
func interruptibleFile(f *os.File) (io.Reader, interrupter) {
	info, statErr := f.Stat()
	raw, err := f.SyscallConn()
	if statErr != nil || err != nil || info.Mode().IsRegular() {
		return f, nil
	}
	w := &wakeableFile{file: f, raw: raw}
	return w, w
}

func (w *wakeableFile) Read(p []byte) (int, error) {
	woken := false
	// Control fails only on a closed file, which Read then reports.
	_ = w.raw.Control(func(fd uintptr) { woken = isBlocking(fd) && w.awaitInput(int(fd)) })
	if woken {
		return 0, os.ErrDeadlineExceeded
	}
	return w.file.Read(p)
}

// awaitInput tells whether it was interrupted. Where it cannot wait, for want of
// descriptors say, it returns false at once and leaves the waiting to Read.
func (w *wakeableFile) awaitInput(fd int) (woken bool) {
	sleeper, wake, err := os.Pipe()
	if err != nil {
		return false
	}
	defer sleeper.Close()
	defer wake.Close()
	if !w.setWake(wake) {
		for errors.Is(awaitEither(fd, int(sleeper.Fd())), syscall.EINTR) {
			continue
		}
	}
	return w.setWake(nil)
}

func (w *wakeableFile) setWake(wake *os.File) (woken bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wake = wake
	return w.woken
}

func (w *wakeableFile) interrupt() {
	deadlineSetter(w.file.SetReadDeadline).interrupt()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.woken = true
	if w.wake != nil {
		_, _ = w.wake.Write([]byte{0}) // the pipe is open and empty
	}
}

func (w *wakeableFile) resume() {
	deadlineSetter(w.file.SetReadDeadline).resume()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.woken = false
}

// isBlocking is asked before each read, since a call of Fd changes the answer.
func isBlocking(fd uintptr) bool {
	flags, _, errno := syscall.Syscall(syscall.SYS_FCNTL, fd, syscall.F_GETFL, 0)
	return errno == 0 && flags&syscall.O_NONBLOCK == 0
}
