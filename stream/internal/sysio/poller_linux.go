package sysio

import (
	"os"
	"syscall"
)

// A poller waits until either of two descriptors is readable. It uses epoll because
// select cannot handle a descriptor above 1023.
type poller struct {
	epoll *os.File
}

// open prepares p to watch wakeFD in every wait.
func (p *poller) open(wakeFD int) error {
	epollFD, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	p.epoll = os.NewFile(uintptr(epollFD), "epoll")
	return syscall.EpollCtl(epollFD, syscall.EPOLL_CTL_ADD, wakeFD, &syscall.EpollEvent{Events: syscall.EPOLLIN})
}

// wait blocks until fd or the descriptor given to open is readable.
//
// It registers fd for this wait only. epoll watches the open file and not the
// number, so a lasting registration would miss a redirection with dup2.
func (p *poller) wait(fd int) error {
	epollFD := int(p.epoll.Fd())
	events := [1]syscall.EpollEvent{{Events: syscall.EPOLLIN}}
	if err := syscall.EpollCtl(epollFD, syscall.EPOLL_CTL_ADD, fd, &events[0]); err != nil {
		return err
	}
	_, err := syscall.EpollWait(epollFD, events[:], -1)
	_ = syscall.EpollCtl(epollFD, syscall.EPOLL_CTL_DEL, fd, nil) // fails only if fd was replaced meanwhile
	return err
}

// close may be called after open has failed.
func (p *poller) close() { _ = p.epoll.Close() }
