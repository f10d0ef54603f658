//go:build !linux && !darwin

package stream

import (
	"io"
	"os"
)

// interruptibleFile leaves f to the general path on this system.
func interruptibleFile(f *os.File) (io.Reader, interrupter) { return f, nil }
