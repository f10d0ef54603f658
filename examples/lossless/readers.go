package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/stream"
)

// timeout is how long each reader waits for a line before it tries again.
const timeout = 500 * time.Microsecond

// A readFunc reads lines from conn until it ends, and closes it.
type readFunc func(ctx context.Context, conn net.Conn) (received, error)

type received struct {
	lines    []string
	timeouts int
}

var readers = []struct {
	name     string
	read     readFunc
	lossless bool
}{
	{"Belay stream.Reader", readWithBelay, true},
	{"goroutine + select + bufio", readWithGoroutine, false},
	{"deadline + bufio.Scanner", readWithDeadline, false},
}

// readWithBelay simply tries again, because a read that timed out has consumed nothing.
func readWithBelay(ctx context.Context, conn net.Conn) (got received, _ error) {
	// The file's lines may have any length. RequireNewline reports a last line
	// without LF, which on a connection could be one that was cut short.
	// Nothing else sets conn's deadline, so the Reader may use it to save a goroutine.
	r := stream.NewReader(conn, stream.MaxSize(math.MaxInt), stream.RequireNewline(), stream.OwnDeadline())
	defer r.Close()
	for {
		attempt, stop := context.WithTimeout(ctx, timeout)
		line, err := r.ReadLine(attempt)
		stop()
		switch {
		case err == nil:
			got.lines = append(got.lines, string(line))
		case err == io.EOF:
			return got, nil
		case errors.Is(err, io.ErrUnexpectedEOF): // a file may end that way; compare checks the line
			got.lines = append(got.lines, trimEnding(string(r.Buffered())))
			return got, nil
		case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
			got.timeouts++
		default:
			return got, err
		}
	}
}

// readWithGoroutine is wrong on purpose. The goroutine of a read that timed out
// keeps running, and takes a line that nobody receives. Without the mutex it would also
// race with the next one.
func readWithGoroutine(_ context.Context, conn net.Conn) (got received, _ error) {
	defer conn.Close()
	type result struct {
		line string
		err  error
	}
	var mu sync.Mutex
	r := bufio.NewReader(conn)
	for {
		done := make(chan result, 1)
		go func() {
			mu.Lock()
			defer mu.Unlock()
			line, err := r.ReadString('\n') //belay:ignore abandonedread this is the mistake on show
			done <- result{line, err}
		}()
		select {
		case res := <-done:
			if res.line != "" {
				got.lines = append(got.lines, trimEnding(res.line))
			}
			if res.err == io.EOF {
				return got, nil
			} else if res.err != nil {
				return got, res.err
			}
		case <-time.After(timeout):
			got.timeouts++
		}
	}
}

// readWithDeadline is wrong on purpose. A Scanner takes its first timeout for the
// end of the input: it yields the half line that it has, and never reads again.
func readWithDeadline(_ context.Context, conn net.Conn) (got received, _ error) {
	defer conn.Close()
	s := bufio.NewScanner(conn)
	s.Buffer(nil, math.MaxInt)
	for {
		if err := conn.SetReadDeadline(time.Now().Add(timeout)); err != nil {
			return got, err
		}
		if !s.Scan() {
			break
		}
		got.lines = append(got.lines, s.Text())
	}
	if errors.Is(s.Err(), os.ErrDeadlineExceeded) {
		got.timeouts++
		return got, nil
	}
	return got, s.Err()
}
