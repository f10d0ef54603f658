package testutil

import (
	"context"
	"net"

	"github.com/belay/belay/testutil/internal/fakenet"
)

// NewListener returns an in-memory listener, and a function that connects to it.
// With them a server, such as one from net/http, can run in virtual time. Call
// NewListener inside the scenario.
//
// Unlike those of [net.Pipe], the connections behave like TCP connections: a dial
// succeeds without waiting for Accept, each direction buffers 64 KiB, and there
// is a CloseWrite method. They support deadlines and concurrent writes.
//
// A call of dial is an await point. It fails if the listener is closed, or if
// 1,024 connections are already waiting to be accepted.
func NewListener() (l net.Listener, dial func(context.Context) (net.Conn, error)) {
	return fakenet.Listen()
}
