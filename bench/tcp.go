package main

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"sync"

	"github.com/belay/belay/stream"
)

const (
	lineLength = 80       // with its newline
	bufferSize = 64 << 10 // Belay's default
)

func tcpRows() []row {
	return []row{{
		name: "ReadLine, 80-byte lines over TCP", belay: readLines(linesBelay),
		peers: []peer{{"bufio.Scanner", readLines(linesScanner)}},
	}, {
		name: "Request and response over TCP, OwnDeadline", belay: roundTrips(belayConns(stream.OwnDeadline())),
		peers: []peer{{"bufio Reader and Writer", roundTrips(newBufioConn)}},
	}, {
		name: "Request and response over TCP", belay: roundTrips(belayConns()),
		peers: []peer{{"bufio Reader and Writer", roundTrips(newBufioConn)}},
	}}
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func connect(l net.Listener) (near, far net.Conn) {
	near = must(net.Dial("tcp", l.Addr().String()))
	return near, must(l.Accept())
}

func connectedPair() (near, far net.Conn) {
	l := listen()
	defer l.Close()
	return connect(l)
}

// lineOfLength returns the text of a line that has the given length once a newline
// is added.
func lineOfLength(length int) []byte { return bytes.Repeat([]byte{'x'}, length-1) }

// readLines sends n lines in large writes. read returns the sum of their lengths.
func readLines(read func(context.Context, net.Conn) int) trial {
	return func(ctx context.Context, m *meter, n int) {
		near, far := connectedPair()
		defer near.Close()
		block := bytes.Repeat(append(lineOfLength(lineLength), '\n'), bufferSize/lineLength)
		m.start()
		var sender sync.WaitGroup
		sender.Go(func() {
			defer far.Close()
			for left := n * lineLength; left > 0; {
				left -= must(far.Write(block[:min(left, len(block))]))
			}
		})
		expect(read(ctx, near), n*(lineLength-1))
		sender.Wait()
		m.stop()
	}
}

func linesBelay(ctx context.Context, conn net.Conn) (total int) {
	r := stream.NewReader(conn, stream.BufferSize(bufferSize))
	defer r.Close()
	for {
		line, err := r.ReadLine(ctx)
		if err == io.EOF {
			return total
		}
		total += len(must(line, err))
	}
}

// closeOnCancel closes conn when ctx is canceled. That is how users of bufio honor
// a context without adding a cost to each call.
func closeOnCancel(ctx context.Context, conn net.Conn) (stop func() bool) {
	return context.AfterFunc(ctx, func() { conn.Close() })
}

func linesScanner(ctx context.Context, conn net.Conn) (total int) {
	defer closeOnCancel(ctx, conn)()
	s := bufio.NewScanner(conn)
	s.Buffer(make([]byte, bufferSize), bufferSize)
	for s.Scan() {
		total += len(s.Bytes())
	}
	check(s.Err())
	return total
}

// A lineConn is one end of a connection that carries lines.
type lineConn interface {
	send(ctx context.Context, line []byte) error
	receive(ctx context.Context) ([]byte, error)
	close()
}

type lineConnMaker func(context.Context, net.Conn) lineConn

type belayConn struct {
	r *stream.Reader
	w *stream.Writer
}

func belayConns(opts ...stream.Option) lineConnMaker {
	return func(_ context.Context, conn net.Conn) lineConn {
		return belayConn{stream.NewReader(conn, opts...), stream.NewWriter(conn)}
	}
}

func (l belayConn) send(ctx context.Context, line []byte) error { return l.w.WriteLine(ctx, line) }
func (l belayConn) receive(ctx context.Context) ([]byte, error) { return l.r.ReadLine(ctx) }

func (l belayConn) close() {
	check(l.w.Shutdown(context.Background()))
	check(l.r.Close())
}

type bufioConn struct {
	conn net.Conn
	r    *bufio.Reader
	w    *bufio.Writer
	stop func() bool
}

func newBufioConn(ctx context.Context, conn net.Conn) lineConn {
	return bufioConn{conn, bufio.NewReader(conn), bufio.NewWriter(conn), closeOnCancel(ctx, conn)}
}

func (l bufioConn) send(_ context.Context, line []byte) error {
	_, _ = l.w.Write(line) // Flush returns any error
	_ = l.w.WriteByte('\n')
	return l.w.Flush()
}

func (l bufioConn) receive(context.Context) ([]byte, error) {
	line, err := l.r.ReadSlice('\n')
	return bytes.TrimSuffix(line, []byte{'\n'}), err
}

func (l bufioConn) close() {
	l.stop()
	l.conn.Close()
}

// echo sends each line back until the other end closes.
func echo(ctx context.Context, l lineConn) {
	defer l.close()
	for echoOnce(ctx, l) {
		continue
	}
}

// echoOnce sends one line back. It returns false if the other end has closed instead.
func echoOnce(ctx context.Context, l lineConn) bool {
	line, err := l.receive(ctx)
	if err == io.EOF {
		return false
	}
	check(l.send(ctx, must(line, err)))
	return true
}

// roundTrips measures a request and its response, with the same library at both
// ends.
func roundTrips(newConn lineConnMaker) trial {
	return func(ctx context.Context, m *meter, n int) {
		near, far := connectedPair()
		var server sync.WaitGroup
		defer server.Wait()
		server.Go(func() { echo(ctx, newConn(ctx, far)) })
		client, request := newConn(ctx, near), lineOfLength(lineLength)
		defer client.close()
		m.start()
		for range n {
			check(client.send(ctx, request))
			expect(len(must(client.receive(ctx))), len(request))
		}
		m.stop()
	}
}
