package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/cancel"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

const (
	maxLine   = 4096
	linePause = time.Millisecond // pause after each line, so that pasted text cannot flood the room
	linger    = time.Second      // how long to wait for a client to close its side after we close ours
)

var errSlow = errors.New("too slow")

type client struct {
	name      string
	room      *room
	cfg       config
	r         *stream.Reader
	w         *stream.Writer
	lastInput time.Time
}

// serveClient serves one connection, and then closes it.
func serveClient(ctx context.Context, conn net.Conn, name string, room *room, cfg config) error {
	c := &client{
		name: name, room: room, cfg: cfg, lastInput: time.Now(),
		// RequireNewline keeps half a line from a broken connection out of the room.
		r: stream.NewReader(conn, stream.MaxSize(maxLine), stream.RequireNewline()),
		w: stream.NewWriter(conn),
	}
	defer c.r.Close()
	defer c.w.Close()

	err := c.relay(ctx)
	if err == nil {
		err = c.hangUp(ctx, conn)
	}
	if err != nil {
		return fmt.Errorf("dropped %s: %w", name, err)
	}
	return nil
}

// relay passes lines between the client and the room, and returns nil when it is time to
// hang up. Whichever case is chosen, the others lose nothing: half a line stays in the
// Reader.
func (c *client) relay(ctx context.Context) error {
	inbox, lines := c.room.lines.Subscribe(), c.r.Lines()
	defer inbox.Close()
	defer lines.Close()
	defer c.room.present.Add(-1)
	if err := c.write(ctx, fmt.Sprintf("* welcome, %s (%d here)", c.name, c.room.present.Add(1))); err != nil {
		return err
	}
	sayLast := func(line string) error { return cmp.Or(c.write(ctx, line), sel.ErrBreak) }
	return sel.Loop(ctx,
		sel.On(inbox, func(line string, err error) error {
			switch {
			case err == io.EOF:
				return sayLast("* the server is shutting down")
			case err != nil: // a *stream.LagError
				return fmt.Errorf("%w: %w", errSlow, err)
			}
			return c.write(ctx, line)
		}).Priority(1), // deliver waiting lines before reading more
		sel.On(lines, func(line string, err error) error { return c.handleLine(ctx, line, err) }),
		sel.Every(c.cfg.heartbeat, func() error { return c.write(ctx, "* ping") }),
		sel.Every(max(c.cfg.idle/10, linePause), func() error {
			if time.Since(c.lastInput) >= c.cfg.idle {
				return sayLast("* idle for too long; goodbye")
			}
			return nil
		}),
	)
}

func (c *client) handleLine(ctx context.Context, line string, err error) error {
	c.lastInput = time.Now()
	switch {
	case err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF):
		return sel.ErrBreak
	case errors.Is(err, stream.ErrTooLong):
		return c.write(ctx, fmt.Sprintf("* not sent: a line may have %d bytes", maxLine))
	case err != nil:
		return err
	case line != "": // an empty line only keeps the connection alive
		_ = c.room.lines.Send(c.name + ": " + printable(line)) // it fails only during shutdown
	}
	return cancel.Sleep(ctx, linePause)
}

func (c *client) write(ctx context.Context, line string) error {
	ctx, stop := context.WithTimeoutCause(ctx, c.cfg.writeTimeout, errSlow)
	defer stop()
	return c.w.WriteLine(ctx, []byte(line))
}

// hangUp delivers what was written, and ends the connection cleanly. Closing a TCP
// connection that has unread input resets it, which can destroy lines that are still in
// transit. So hangUp closes only the sending side, and reads until the client closes too.
func (c *client) hangUp(ctx context.Context, conn net.Conn) error {
	flush, stop := context.WithTimeoutCause(ctx, c.cfg.writeTimeout, errSlow)
	defer stop()
	if err := c.w.Flush(flush); err != nil {
		return err
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		drain, stop := context.WithTimeout(ctx, linger)
		defer stop()
		_, _ = io.Copy(io.Discard, c.r.Bind(drain)) // an error here changes nothing
	}
	return nil
}

// printable replaces control characters, so that a client cannot control other terminals.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, line)
}
