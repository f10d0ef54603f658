package sysio

import "syscall"

// A poller waits until either of two descriptors is readable. It uses select
// because kqueue does not work on /dev/tty.
type poller struct {
	wakeFD int
}

// open prepares p to watch wakeFD in every wait.
func (p *poller) open(wakeFD int) error {
	p.wakeFD = wakeFD
	return nil
}

// wait blocks until fd or the descriptor given to open is readable.
func (p *poller) wait(fd int) error {
	const wordBits = 32
	var set syscall.FdSet
	for _, fd := range []int{fd, p.wakeFD} {
		if fd >= len(set.Bits)*wordBits {
			return syscall.EINVAL
		}
		set.Bits[fd/wordBits] |= 1 << (fd % wordBits)
	}
	return syscall.Select(max(fd, p.wakeFD)+1, &set, nil, nil, nil)
}

func (*poller) close() {}
