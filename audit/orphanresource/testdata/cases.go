package cases

import (
	"context"
	"net"
	"os"
	"sync"
	"time"
)

type outcome[T any] struct {
	v   T
	err error
}

func race[T any](ctx context.Context, f func() (T, error)) (zero T, _ error) {
	out := make(chan outcome[T], 1)
	go func() {
		v, err := f()
		out <- outcome[T]{v, err}
	}()
	select {
	case o := <-out:
		return o.v, o.err
	case <-ctx.Done():
		return zero, ctx.Err()
	}
}

func raceTidily[T any](ctx context.Context, f func() (T, error), discard func(T)) (zero T, _ error) {
	out := make(chan outcome[T], 1)
	go func() {
		v, err := f()
		out <- outcome[T]{v, err}
	}()
	select {
	case o := <-out:
		return o.v, o.err
	case <-ctx.Done():
		go func() {
			if o := <-out; o.err == nil {
				discard(o.v)
			}
		}()
		return zero, ctx.Err()
	}
}

func generic(ctx context.Context, name string) (*os.File, error) {
	return race(ctx, func() (*os.File, error) { return os.Open(name) }) // want "nobody releases the resource"
}

func methodValue(ctx context.Context, l net.Listener) (net.Conn, error) {
	return race(ctx, l.Accept) // want "nobody releases the resource"
}

func discarded(ctx context.Context, l net.Listener) (net.Conn, error) {
	return raceTidily(ctx, l.Accept, func(c net.Conn) { c.Close() })
}

func needsNoRelease(ctx context.Context, name string) ([]byte, error) {
	return race(ctx, func() ([]byte, error) { return os.ReadFile(name) })
}

func closedInside(ctx context.Context, name string) (os.FileInfo, error) {
	return race(ctx, func() (os.FileInfo, error) {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		return f.Stat()
	})
}

type session struct{ conn net.Conn }

func closedOnlyOnFailure(ctx context.Context, addr string) (*session, error) {
	return race(ctx, func() (*session, error) {
		c, err := net.Dial("tcp", addr) // want "nobody releases the resource"
		if err != nil {
			return nil, err
		}
		if _, err := c.Write(nil); err != nil {
			c.Close()
			return nil, err
		}
		return &session{c}, nil
	})
}

func variable(l net.Listener) net.Conn {
	var c net.Conn
	done := make(chan struct{})
	go func() {
		defer close(done)
		c, _ = l.Accept() // want "nobody releases the resource"
	}()
	select {
	case <-done:
		return c
	case <-time.After(time.Second):
		return nil
	}
}

func bufferWins(ctx context.Context, l net.Listener) net.Conn {
	out := make(chan net.Conn, 1)
	go func() {
		c, err := l.Accept() // want "nobody releases the resource"
		if err != nil {
			return
		}
		select {
		case out <- c:
		case <-ctx.Done():
			c.Close()
		}
	}()
	select {
	case c := <-out:
		return c
	case <-ctx.Done():
		return nil
	}
}

func handOverOrClose(ctx context.Context, l net.Listener) net.Conn {
	out := make(chan net.Conn)
	go func() {
		c, err := l.Accept()
		if err != nil {
			return
		}
		select {
		case out <- c:
		case <-ctx.Done():
			c.Close()
		}
	}()
	select {
	case c := <-out:
		return c
	case <-ctx.Done():
		return nil
	}
}

type table struct{ mu sync.RWMutex }

func (t *table) take(held chan<- struct{}) {
	t.mu.RLock() // want "nobody releases the lock"
	close(held)
}

func (t *table) lock(ctx context.Context) error {
	held := make(chan struct{})
	go t.take(held)
	select {
	case <-held:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *table) lockOrUndo(ctx context.Context) error {
	held := make(chan struct{})
	go func() { t.mu.Lock(); close(held) }()
	select {
	case <-held:
		return nil
	case <-ctx.Done():
		go func() { <-held; t.mu.Unlock() }()
		return ctx.Err()
	}
}

func joined(ctx context.Context, l net.Listener) net.Conn {
	out := make(chan net.Conn, 1)
	go func() { c, _ := l.Accept(); out <- c }()
	select {
	case c := <-out:
		return c
	case <-ctx.Done():
		l.Close()
		return <-out
	}
}

func joinedAndDropped(ctx context.Context, l net.Listener) net.Conn {
	out := make(chan net.Conn, 1)
	go func() { c, _ := l.Accept(); out <- c }() // want "nobody releases the resource"
	select {
	case c := <-out:
		return c
	case <-ctx.Done():
		go func() { <-out }()
		return nil
	}
}
