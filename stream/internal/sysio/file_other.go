//go:build !linux && !darwin

package sysio

import (
	"io"
	"os"

	"github.com/belay/belay/stream/internal/iocall"
)

// wrapFile returns f itself: on this system a read from a file cannot be interrupted.
func wrapFile(f *os.File) (io.Reader, iocall.Interrupter) { return f, nil }
