package main

import (
	"context"

	"github.com/belay/belay/future"
)

// A Conn represents a connection to a database.
type Conn int

// A Driver is a library that takes no context, so Connect cannot be interrupted.
type Driver struct {
	Connect    func() (Conn, error)
	Disconnect func(Conn)
}

// Dial connects, but returns early if ctx is canceled. It has a bug.
//
// The channel has a buffer, so the goroutine always exits and goleak finds nothing.
// But a connection that arrives after the cancel stays in the buffer, never closed.
func (d Driver) Dial(ctx context.Context) (Conn, error) {
	type result struct {
		conn Conn
		err  error
	}
	done := make(chan result, 1)
	go func() {
		conn, err := d.Connect()
		done <- result{conn, err}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// DialSafely is Dial without the bug. It closes a connection that nobody receives.
func (d Driver) DialSafely(ctx context.Context) (Conn, error) {
	task := future.Go(ctx, func(context.Context) (Conn, error) { return d.Connect() })
	defer task.OnDiscard(d.Disconnect).Abandon()
	return task.Await(ctx)
}
