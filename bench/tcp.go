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
		name: "ReadLine, 80-byte lines over TCP", belay: readLines(linesBelay), allocs: new(0),
		peers: []peer{{"bufio.Scanner", 0.9, readLines(linesScanner)}},
	}, {
		name: "Request and response over TCP", belay: roundTrips(newBelayLink),
		peers: []peer{{"bufio Reader and Writer", 1.25, roundTrips(newBufioLink)}},
	}}
}

func listen() net.Listener { return must(net.Listen("tcp", "127.0.0.1:0")) }

func connect(l net.Listener) (near, far net.Conn) {
	near = must(net.Dial("tcp", l.Addr().String()))
	return near, must(l.Accept())
}

func connection() (near, far net.Conn) {
	l := listen()
	defer l.Close()
	return connect(l)
}

// text returns a line of the given length, without its newline.
func text(length int) []byte { return bytes.Repeat([]byte{'x'}, length-1) }

// readLines sends n lines in large writes. read returns the sum of their lengths.
func readLines(read func(context.Context, net.Conn) int) trial {
	return func(ctx context.Context, m *meter, n int) {
		near, far := connection()
		defer near.Close()
		block := bytes.Repeat(append(text(lineLength), '\n'), bufferSize/lineLength)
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

// closeOnCancel is how bufio's users honor a context, at no cost to each call.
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

// A link is one end of a connection that carries lines.
type link interface {
	send(ctx context.Context, line []byte) error
	receive(ctx context.Context) ([]byte, error)
	close()
}

type linkMaker func(context.Context, net.Conn) link

type belayLink struct {
	r *stream.Reader
	w *stream.Writer
}

func newBelayLink(_ context.Context, conn net.Conn) link {
	return belayLink{stream.NewReader(conn), stream.NewWriter(conn)}
}

func (l belayLink) send(ctx context.Context, line []byte) error { return l.w.WriteLine(ctx, line) }
func (l belayLink) receive(ctx context.Context) ([]byte, error) { return l.r.ReadLine(ctx) }

func (l belayLink) close() {
	check(l.w.Shutdown(context.Background()))
	check(l.r.Close())
}

type bufioLink struct {
	conn net.Conn
	r    *bufio.Reader
	w    *bufio.Writer
	stop func() bool
}

func newBufioLink(ctx context.Context, conn net.Conn) link {
	return bufioLink{conn, bufio.NewReader(conn), bufio.NewWriter(conn), closeOnCancel(ctx, conn)}
}

func (l bufioLink) send(_ context.Context, line []byte) error {
	_, _ = l.w.Write(line) // an error sticks, for Flush to return
	_ = l.w.WriteByte('\n')
	return l.w.Flush()
}

func (l bufioLink) receive(context.Context) ([]byte, error) {
	line, err := l.r.ReadSlice('\n')
	return bytes.TrimSuffix(line, []byte{'\n'}), err
}

func (l bufioLink) close() {
	l.stop()
	l.conn.Close()
}

// echo sends each line back until the other end closes.
func echo(ctx context.Context, l link) {
	defer l.close()
	for {
		line, err := l.receive(ctx)
		if err == io.EOF {
			return
		}
		check(l.send(ctx, must(line, err)))
	}
}

// roundTrips has the same library at both ends.
func roundTrips(newLink linkMaker) trial {
	return func(ctx context.Context, m *meter, n int) {
		near, far := connection()
		var server sync.WaitGroup
		defer server.Wait()
		server.Go(func() { echo(ctx, newLink(ctx, far)) })
		client, request := newLink(ctx, near), text(lineLength)
		defer client.close()
		m.start()
		for range n {
			check(client.send(ctx, request))
			expect(len(must(client.receive(ctx))), len(request))
		}
		m.stop()
	}
}
