package stream

import "syscall"

// awaitEither blocks until a or b is readable. It uses select because kqueue
// does not work on /dev/tty.
func awaitEither(a, b int) error {
	const wordBits = 32
	var set syscall.FdSet
	for _, fd := range []int{a, b} {
		if fd >= len(set.Bits)*wordBits {
			return syscall.EINVAL
		}
		set.Bits[fd/wordBits] |= 1 << (fd % wordBits)
	}
	return syscall.Select(max(a, b)+1, &set, nil, nil, nil)
}
