package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/belay/belay/stream"
)

func linesLost() lossRow {
	return lossRow{
		name:     "Lines lost",
		scenario: "A read over TCP times out in the middle of each line, and is tried again",
		usual:    approach{"a deadline and ReadString", interruptLines(deadlineReadString)},
		library:  approach{"a deadline and bufio.Scanner", interruptLines(deadlineScanner)},
		careful:  approach{"keeping the fragment", interruptLines(keepFragment)},
		belay:    approach{"ReadLine", interruptLines(belayReadLine)},
	}
}

// A lineReader returns a function that reads one line from a connection, and fails
// if ctx's deadline passes first.
type lineReader func(net.Conn) (read func(ctx context.Context) (string, error), closer io.Closer)

func interruptLines(open lineReader) func(context.Context, int) (int, int) {
	return func(ctx context.Context, n int) (lost, of int) {
		near, far := connectedPair()
		defer far.Close()
		read, closer := open(near)
		defer closer.Close()
		within := func(d time.Duration) (string, error) {
			ctx, stop := context.WithTimeout(ctx, d)
			defer stop()
			return read(ctx)
		}
		for i := range n {
			first, second := fmt.Sprint("line ", i), " ends here"
			must(io.WriteString(far, first))
			_, _ = within(2 * time.Millisecond)
			must(io.WriteString(far, second+"\n"))
			if line, err := within(time.Minute); err != nil || line != first+second {
				lost++
			}
		}
		return lost, n
	}
}

func setDeadline(ctx context.Context, conn net.Conn) {
	deadline, _ := ctx.Deadline()
	check(conn.SetReadDeadline(deadline))
}

func deadlineReadString(conn net.Conn) (func(context.Context) (string, error), io.Closer) {
	r := bufio.NewReader(conn)
	return func(ctx context.Context) (string, error) {
		setDeadline(ctx, conn)
		line, err := r.ReadString('\n')
		if err != nil {
			return "", err
		}
		return strings.TrimSuffix(line, "\n"), nil
	}, conn
}

func deadlineScanner(conn net.Conn) (func(context.Context) (string, error), io.Closer) {
	s := bufio.NewScanner(conn)
	return func(ctx context.Context) (string, error) {
		setDeadline(ctx, conn)
		if !s.Scan() {
			return "", cmp.Or(s.Err(), io.EOF)
		}
		return s.Text(), nil
	}, conn
}

func keepFragment(conn net.Conn) (func(context.Context) (string, error), io.Closer) {
	r := bufio.NewReader(conn)
	var fragment string
	return func(ctx context.Context) (string, error) {
		setDeadline(ctx, conn)
		more, err := r.ReadString('\n')
		if err != nil {
			fragment += more
			return "", err
		}
		line := fragment + more
		fragment = ""
		return strings.TrimSuffix(line, "\n"), nil
	}, conn
}

func belayReadLine(conn net.Conn) (func(context.Context) (string, error), io.Closer) {
	r := stream.NewReader(conn)
	return func(ctx context.Context) (string, error) {
		line, err := r.ReadLine(ctx)
		return string(line), err
	}, r
}
