package main

import (
	"context"

	"github.com/belay/belay/future"
)

// A Conn stands for a connection to a database.
type Conn int

// A Driver is a library from before contexts: its Connect cannot be interrupted.
type Driver struct {
	Connect    func() (Conn, error)
	Disconnect func(Conn)
}

// Dial connects, but gives up when ctx ends. It has a bug.
//
// The channel has a buffer, so the goroutine always ends and goleak is content.
// But a connection that comes after the cancel lies in that buffer, open for good.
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

// DialSafely is the repair: a connection that nobody receives is disconnected.
func (d Driver) DialSafely(ctx context.Context) (Conn, error) {
	task := future.Go(ctx, func(context.Context) (Conn, error) { return d.Connect() })
	defer task.OnDiscard(d.Disconnect).Abandon()
	return task.Await(ctx)
}
