//go:build race && (linux || darwin)

package stream

import "syscall"

// The race detector takes a syscall.Write to happen before every later
// syscall.Read, and tests rely on that: a server sets a variable and replies, and
// the client then reads the variable. It knows nothing of the calls that a socket
// uses, so empty ones tell it the same story.

func raceBeforeSend()         { _, _ = syscall.Write(-1, nil) }
func raceAfterReceive(fd int) { _, _ = syscall.Read(fd, nil) }
