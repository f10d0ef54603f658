package main

import (
	"context"
	"math/rand/v2"
	"net"
	"runtime"
	"time"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

// transfer sends text to read over a new connection. It also returns how many
// goroutines outlived the transfer.
func transfer(ctx context.Context, text []byte, read readFunc) (got received, left int, _ error) {
	near, far, err := connect(ctx)
	if err != nil {
		return got, 0, err
	}
	defer near.Close()
	defer far.Close()

	before := runtime.NumGoroutine()
	err = future.Run(ctx, func(ctx context.Context, s *future.Scope) (err error) {
		s.Go(func(ctx context.Context) error { return send(ctx, far, text) })
		got, err = read(ctx, near)
		return err
	})
	// A goroutine whose work is over may still need a moment to exit.
	for range 100 {
		if left = max(0, runtime.NumGoroutine()-before); left == 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return got, left, err
}

func connect(ctx context.Context) (near, far net.Conn, _ error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	if near, err = new(net.Dialer).DialContext(ctx, "tcp", l.Addr().String()); err != nil {
		return nil, nil, err
	}
	if far, err = l.Accept(); err != nil {
		near.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// send writes text in up to a few thousand fragments that ignore line boundaries,
// and pauses after one in ten for longer than a read's timeout. Every reader gets the
// same fragments.
func send(ctx context.Context, conn net.Conn, text []byte) error {
	defer conn.Close()
	random := rand.New(rand.NewPCG(1, uint64(len(text))))
	largest := max(16, len(text)/1500)
	for i := 0; len(text) > 0; i++ {
		n := min(len(text), 1+random.IntN(largest))
		if _, err := conn.Write(text[:n]); err != nil {
			return nil // the reader has given up, and the rest counts as lost
		}
		if text = text[n:]; i%10 == 0 {
			if err := cancel.Sleep(ctx, 6*timeout); err != nil {
				return err
			}
		}
	}
	return nil
}
