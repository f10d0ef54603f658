package sysio

import (
	"io"
	"os"

	"github.com/belay/belay/stream/internal/iocall"
)

// A Destination is an [io.Writer], and what is known about it from its type.
type Destination struct {
	io.Writer
	Socket *Socket // if not nil, it is also the Writer
}

// NewDestination returns the Destination for w, and a way to interrupt its writes,
// which is nil if there is none.
func NewDestination(w io.Writer) (Destination, iocall.Interrupter) {
	d := Destination{Writer: w}
	if file, ok := w.(*os.File); ok {
		return d, iocall.DeadlineSetter(file.SetWriteDeadline)
	}
	conn := asPlainConn(w)
	if conn == nil {
		return d, nil
	}
	if d.Socket = newSocket(conn); d.Socket != nil {
		d.Writer = d.Socket
	}
	return d, iocall.DeadlineSetter(conn.SetWriteDeadline)
}
