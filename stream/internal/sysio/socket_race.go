//go:build race && (linux || darwin)

package sysio

import "syscall"

// The race detector treats a syscall.Write as happening before every later
// syscall.Read. Tests rely on that: a server sets a variable and replies, and the
// client then reads the variable. The detector does not know the calls that a Socket
// uses, so a Socket also makes an empty Write or Read to create the same ordering.

func raceBeforeSend()         { _, _ = syscall.Write(-1, nil) }
func raceAfterReceive(fd int) { _, _ = syscall.Read(fd, nil) }
