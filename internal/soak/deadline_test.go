package soak

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
)

// ownDeadline makes round trips to an echo server through a Reader that owns its
// socket's deadline. It then detaches the Reader, or closes it during a read.
func ownDeadline(ctx context.Context, e *episode) {
	raw := listen()
	l := stream.NewListener(raw)
	defer l.Close()
	conn, err := e.dial(ctx, raw.Addr())
	if !e.checkError("dial", err) {
		return
	}
	defer conn.Close()
	peer, err := l.Accept(ctx)
	if !e.checkError("Accept", err) {
		return
	}
	echoing := future.Go(ctx, future.Void(func(ctx context.Context) error { return echoLines(ctx, e, peer) }))
	defer echoing.Stop()

	r := stream.NewReader(conn, stream.OwnDeadline())
	defer r.Close()
	if !roundTrips(ctx, e, conn, r) {
		return
	}

	if e.oneIn(2) {
		_, err := retryCanceled(ctx, e, r.Detach)
		e.checkError("Detach", err)
		_, _ = io.WriteString(conn, "\n")
		_, err = conn.Read(make([]byte, 1))
		e.checkError("a plain read after Detach", err)
		e.checkError("closing the connection", conn.Close())
	} else {
		reading := future.Go(ctx, r.ReadLine)
		defer reading.Stop()
		_ = e.maybeDelay(ctx)
		e.checkError("Close during a read", r.Close())
		if line, err := reading.Await(ctx); !errors.Is(err, stream.ErrClosed) {
			e.failf("a read during Close returned %q, %v", line, err)
		}
	}
	_, err = echoing.Await(ctx)
	e.checkError("the echo server", err, io.EOF)
}

// roundTrips reports whether each line that it sends comes back. It keeps one context
// for successive reads until that is canceled, as the Reader then keeps its watch on it.
// A cancel that comes between two reads must not disturb a read under the next context.
func roundTrips(ctx context.Context, e *episode, conn net.Conn, r *stream.Reader) bool {
	readCtx, stop := e.randomlyCanceled(ctx)
	defer func() { stop() }()
	for i := range 1 + e.intN(100) {
		want := fmt.Sprint("line ", i)
		_, _ = fmt.Fprintln(conn, want)
		if e.oneIn(4) {
			stop()
			readCtx, stop = e.randomlyCanceled(ctx)
		}
		line, err := r.ReadLine(readCtx)
		if errors.Is(err, errRandomCancel) {
			line, err = retryCanceled(ctx, e, r.ReadLine)
		}
		if err != nil || string(line) != want {
			e.failf("a Reader that owns its deadline got %q, %v in place of %q", line, err, want)
			return false
		}
		e.count("round trips with OwnDeadline", 1)
	}
	return true
}

// echoLines sends each line back in two pieces, until a read fails. It closes conn.
func echoLines(ctx context.Context, e *episode, conn net.Conn) error {
	r := stream.NewReader(conn, stream.OwnDeadline())
	defer r.Close()
	for {
		line, err := retryCanceled(ctx, e, r.ReadLine)
		if err != nil {
			return err
		}
		cut := e.intN(len(line) + 1)
		_, _ = conn.Write(line[:cut]) // the client notices a failure
		_ = e.maybeDelay(ctx)
		_, _ = fmt.Fprintf(conn, "%s\n", line[cut:])
	}
}
