package stream

import (
	"net"

	"github.com/belay/belay/stream/internal/iocall"
)

// ForceOwnDeadline makes r treat its source, conn, as OwnDeadline treats a socket. That
// lets a test use a net.Pipe, which unlike a socket works in virtual time.
func ForceOwnDeadline(r *Reader, conn net.Conn) {
	r.call.Interrupter = iocall.DeadlineSetter(conn.SetReadDeadline)
	r.inline = iocall.NewInline(&r.call)
}

// ReadIsPending reports whether a read from r's source has begun and not returned.
func ReadIsPending(r *Reader) bool {
	r.call.Mu.Lock()
	defer r.call.Mu.Unlock()
	return r.call.Pending()
}
