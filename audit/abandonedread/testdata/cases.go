package cases

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

func run(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func callersBuffer(ctx context.Context, c net.Conn, p []byte) error {
	defer c.Close()
	return run(ctx, func() error {
		_, err := io.ReadFull(c, p[:4]) // want "no longer its own"
		return err
	})
}

type client struct {
	conn    net.Conn
	lines   *bufio.Reader
	dec     *json.Decoder
	pending chan string
}

func (c *client) decode(ctx context.Context, v any) error {
	return run(ctx, func() error { return c.dec.Decode(v) }) // want "no longer its own"
}

func (c *client) readInto(out chan<- string) {
	s, _ := c.lines.ReadString('\n') // want "next reader"
	out <- s
}

func (c *client) line(d time.Duration) string {
	out := make(chan string, 1)
	go c.readInto(out)
	select {
	case s := <-out:
		return s
	case <-time.After(d):
		return ""
	}
}

func (c *client) closedForGood(ctx context.Context) []byte {
	out := make(chan []byte, 1)
	go func() {
		p := make([]byte, 64)
		n, _ := c.conn.Read(p)
		out <- p[:n]
	}()
	select {
	case p := <-out:
		return p
	case <-ctx.Done():
		c.conn.Close()
		return nil
	}
}

func (c *client) kept(ctx context.Context) string {
	if c.pending == nil {
		c.pending = make(chan string, 1)
		go func(out chan string) { s, _ := c.lines.ReadString('\n'); out <- s }(c.pending)
	}
	select {
	case s := <-c.pending:
		c.pending = nil
		return s
	case <-ctx.Done():
		return ""
	}
}

func (c *client) interruptedAndJoined(ctx context.Context, p []byte) {
	var wg sync.WaitGroup
	done := make(chan struct{})
	wg.Go(func() { c.conn.Read(p); close(done) })
	defer wg.Wait()
	select {
	case <-done:
	case <-ctx.Done():
		c.conn.SetReadDeadline(time.Now())
	}
}

func owner(ctx context.Context, r io.Reader, use func(string)) {
	lines := make(chan string)
	go func() {
		for s := bufio.NewScanner(r); s.Scan(); {
			select {
			case lines <- s.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	for {
		select {
		case s := <-lines:
			use(s)
		case <-ctx.Done():
			return
		}
	}
}

func prompt(ctx context.Context) error {
	return run(ctx, func() error {
		_, err := bufio.NewReader(os.Stdin).ReadString('\n') // want "next reader"
		return err
	})
}

func again(name string, use func(byte)) {
	f, _ := os.Open(name)
	r := bufio.NewReader(f)
	for {
		out := make(chan byte, 1)
		go func() { b, _ := r.ReadByte(); out <- b }() // want "next reader"
		select {
		case b := <-out:
			use(b)
		case <-time.After(time.Second):
		}
	}
}

func ownStream(ctx context.Context, name string) error {
	return run(ctx, func() error {
		f, err := os.Open(name)
		if err != nil {
			return err
		}
		defer f.Close()
		_, err = f.Read(make([]byte, 8))
		return err
	})
}

var buffers sync.Pool

func pooled(ctx context.Context, c net.Conn) error {
	defer c.Close()
	p := buffers.Get().([]byte)
	defer buffers.Put(p)
	return run(ctx, func() error { _, err := c.Read(p); return err }) // want "no longer its own"
}

func (c *client) greeting(ctx context.Context) error {
	return run(ctx, func() error { _, err := c.conn.Read(make([]byte, 8)); return err })
}

func (c *client) serve(ctx context.Context) error {
	defer c.conn.Close()
	return c.greeting(ctx)
}

type archive interface {
	Open(name string) (io.ReadCloser, error)
}

func opensItsOwn(ctx context.Context, a archive, limit *int, wrap func(io.ReadCloser, *int) io.ReadCloser) error {
	done := make(chan error, 1)
	go func() {
		part, err := a.Open("part")
		if err == nil {
			body := wrap(part, limit)
			defer body.Close()
			_, err = io.ReadFull(body, make([]byte, 8))
		}
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

type decoder interface{ Decode(io.Reader) error }

func decodesFromTheArgument(ctx context.Context, c net.Conn, fresh func() decoder) error {
	done := make(chan error, 1)
	go func() { done <- fresh().Decode(c) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		c.Close()
		return ctx.Err()
	}
}

// Only its name says that Decode waits for bytes.
func decodesByUnknownMeans(ctx context.Context, c net.Conn, fresh func() decoder) error {
	return run(ctx, func() error {
		return fresh().Decode(c)
	})
}

func decodesIntoAScanner(ctx context.Context, dec *json.Decoder, name *sql.NullString) error {
	return run(ctx, func() error {
		return dec.Decode(name) // want "no longer its own"
	})
}

func decodesIntoItsOwnScanner(ctx context.Context, dec *json.Decoder) error {
	return run(ctx, func() error {
		return dec.Decode(new(sql.NullString)) // want "next reader"
	})
}

func closesOnlyAWrapper(ctx context.Context, r io.Reader) error {
	return run(ctx, func() error {
		c := io.NopCloser(r)
		defer c.Close()
		_, err := c.Read(make([]byte, 8)) // want "next reader"
		return err
	})
}

func closesOnlySometimes(ctx context.Context, c net.Conn, last bool) error {
	return run(ctx, func() error {
		if last {
			defer c.Close()
		}
		_, err := c.Read(make([]byte, 8)) // want "next reader"
		return err
	})
}

func takesTurns(ctx context.Context, mu *sync.Mutex, r io.Reader) []byte {
	reply := make(chan []byte, 1)
	go func() {
		mu.Lock()
		defer mu.Unlock()
		buf := make([]byte, 8)
		n, _ := r.Read(buf)
		reply <- buf[:n]
	}()
	select {
	case b := <-reply:
		return b
	case <-ctx.Done():
		return nil
	}
}
