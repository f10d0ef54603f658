package stream

import "syscall"

// awaitEither blocks until a or b is readable. It uses epoll because select
// cannot name a descriptor above 1023.
func awaitEither(a, b int) error {
	poller, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	defer syscall.Close(poller)
	events := []syscall.EpollEvent{{Events: syscall.EPOLLIN}}
	for _, fd := range []int{a, b} {
		if err := syscall.EpollCtl(poller, syscall.EPOLL_CTL_ADD, fd, &events[0]); err != nil {
			return err
		}
	}
	_, err = syscall.EpollWait(poller, events, -1)
	return err
}
