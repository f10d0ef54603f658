package main

import (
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
	maxLine = 4096
	pace    = time.Millisecond // between one client's lines, so that a paste floods nobody
	linger  = time.Second      // for a client to close its side, after we have closed ours
)

type client struct {
	member
	name  string
	room  *room
	cfg   config
	r     *stream.Reader
	w     *stream.Writer
	heard time.Time
}

// attend serves one connection, and closes it.
func attend(ctx context.Context, conn net.Conn, name string, room *room, cfg config) error {
	c := &client{
		member: member{inbox: stream.NewQueue[string](cfg.backlog), token: cancel.NewToken(ctx)},
		name:   name, room: room, cfg: cfg, heard: time.Now(),
		// A client that vanishes in mid-line has not said that line.
		r: stream.NewReader(conn, stream.MaxSize(maxLine), stream.RequireNewline()),
		w: stream.NewWriter(conn),
	}
	defer c.token.Cancel(nil)
	defer c.r.Close()
	defer c.w.Close()
	room.join(&c.member, name)
	defer room.leave(&c.member)

	err := c.converse(c.token)
	if err == nil {
		err = c.hangUp(c.token, conn)
	}
	if err != nil {
		return fmt.Errorf("dropped %s: %w", name, err)
	}
	return nil
}

// converse returns nil once the inbox is closed and empty. Whichever case wins a
// round, the others lose nothing: half a line stays in the Reader.
func (c *client) converse(ctx context.Context) error {
	lines := c.r.Lines()
	defer lines.Close()
	return sel.Loop(ctx,
		sel.On(c.inbox, func(line string, err error) error {
			if err == io.EOF {
				return sel.ErrBreak
			}
			return c.write(ctx, line)
		}).Priority(1), // catch up before speaking
		sel.On(lines, func(line string, err error) error { return c.hear(ctx, line, err) }),
		sel.Every(c.cfg.heartbeat, func() error { return c.write(ctx, "* ping") }),
		sel.Every(max(c.cfg.idle/10, pace), func() error {
			if time.Since(c.heard) >= c.cfg.idle {
				c.tell("* idle for too long; goodbye")
				c.room.leave(&c.member)
			}
			return nil
		}),
	)
}

func (c *client) hear(ctx context.Context, line string, err error) error {
	c.heard = time.Now()
	switch {
	case err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF):
		c.room.leave(&c.member)
		return nil
	case errors.Is(err, stream.ErrTooLong):
		c.tell(fmt.Sprintf("* not sent: a line may have %d bytes", maxLine))
	case err != nil:
		return err
	case line != "": // an empty line only keeps the connection alive
		c.room.broadcast(c.name + ": " + printable(line))
	}
	return cancel.Sleep(ctx, pace)
}

func (c *client) write(ctx context.Context, line string) error {
	ctx, stop := context.WithTimeoutCause(ctx, c.cfg.patience, errSlow)
	defer stop()
	return c.w.WriteLine(ctx, []byte(line))
}

// hangUp delivers what was written. Closing a TCP connection that has unread input
// resets it, which can destroy the last lines on their way. So it closes the
// sending side first, and reads until the client has closed too.
func (c *client) hangUp(ctx context.Context, conn net.Conn) error {
	flush, stop := context.WithTimeoutCause(ctx, c.cfg.patience, errSlow)
	defer stop()
	if err := c.w.Flush(flush); err != nil {
		return err
	}
	if half, ok := conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		drain, stop := context.WithTimeout(ctx, linger)
		defer stop()
		_, _ = io.Copy(io.Discard, c.r.Bind(drain)) // however this ends, we have done our part
	}
	return nil
}

// printable keeps one client's text from steering the others' terminals.
func printable(line string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, line)
}
