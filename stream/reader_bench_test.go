package stream_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

var benchLine = []byte(strings.Repeat("x", 79) + "\n")

// floodedConn returns a connection on which lines arrive until it is closed.
func floodedConn(b *testing.B) net.Conn {
	near, far := socketPair(b, "tcp")
	done := make(chan struct{})
	go func() {
		defer close(done)
		block := bytes.Repeat(benchLine, 800)
		for {
			if _, err := far.Write(block); err != nil {
				return
			}
		}
	}()
	b.Cleanup(func() { _ = far.Close(); <-done })
	return near
}

func BenchmarkReadLine(b *testing.B) {
	b.Run("belay", func(b *testing.B) {
		ctx, r := b.Context(), readerOf(b, floodedConn(b))
		b.ReportAllocs()
		for b.Loop() {
			if line, err := r.ReadLine(ctx); len(line) != 79 {
				b.Fatal(err)
			}
		}
	})
	b.Run("bufio", func(b *testing.B) {
		s := bufio.NewScanner(floodedConn(b))
		s.Buffer(make([]byte, 64<<10), 8<<20)
		for b.Loop() {
			if !s.Scan() || len(s.Bytes()) != 79 {
				b.Fatal(s.Err())
			}
		}
	})
}

func BenchmarkWriteLine(b *testing.B) {
	drained := func(b *testing.B) net.Conn {
		near, far := socketPair(b, "tcp")
		done := make(chan struct{})
		go func() { defer close(done); _, _ = io.Copy(io.Discard, far) }()
		b.Cleanup(func() { _ = far.Close(); <-done })
		return near
	}
	b.Run("belay", func(b *testing.B) {
		ctx, w := b.Context(), stream.NewWriter(drained(b))
		b.ReportAllocs()
		for b.Loop() {
			if err := w.WriteLine(ctx, benchLine[:79]); err != nil {
				b.Fatal(err)
			}
		}
		require.NoError(b, w.Shutdown(ctx))
	})
	b.Run("bufio", func(b *testing.B) {
		w := bufio.NewWriterSize(drained(b), 64<<10)
		for b.Loop() {
			if _, err := w.Write(benchLine); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkRequestResponse uses the library under test at both ends.
func BenchmarkRequestResponse(b *testing.B) {
	type end struct {
		read  func() ([]byte, error)
		write func([]byte) error
	}
	run := func(b *testing.B, wrap func(net.Conn) end) {
		near, far := socketPair(b, "tcp")
		client, server := wrap(near), wrap(far)
		done := make(chan struct{})
		go func() {
			defer close(done)
			for line, err := server.read(); err == nil && server.write(line) == nil; {
				line, err = server.read()
			}
		}()
		b.ReportAllocs()
		for b.Loop() {
			if err := client.write(benchLine[:79]); err != nil {
				b.Fatal(err)
			}
			if line, err := client.read(); len(line) != 79 {
				b.Fatal(err)
			}
		}
		_ = near.Close()
		<-done
	}
	b.Run("belay", func(b *testing.B) {
		ctx := b.Context()
		run(b, func(conn net.Conn) end {
			r, w := readerOf(b, conn), writerOf(b, conn)
			return end{
				read: func() ([]byte, error) { return r.ReadLine(ctx) },
				write: func(p []byte) error {
					if err := w.WriteLine(ctx, p); err != nil {
						return err
					}
					return w.Flush(ctx)
				},
			}
		})
	})
	b.Run("bufio", func(b *testing.B) {
		run(b, func(conn net.Conn) end {
			r, w := bufio.NewReader(conn), bufio.NewWriter(conn)
			return end{
				read: func() ([]byte, error) {
					line, _, err := r.ReadLine()
					return line, err
				},
				write: func(p []byte) error {
					_, _ = w.Write(p) // Flush reports the error
					_ = w.WriteByte('\n')
					return w.Flush()
				},
			}
		})
	})
}

// BenchmarkLongMessage delivers one message in pieces of 100 bytes, with a cancel
// after each. Linear time shows as a constant MB/s.
func BenchmarkLongMessage(b *testing.B) {
	methods := map[string]func(context.Context, *stream.Reader) error{
		"line": func(ctx context.Context, r *stream.Reader) error { _, err := r.ReadLine(ctx); return err },
		"json": func(ctx context.Context, r *stream.Reader) error { return r.ReadJSON(ctx, new(string)) },
	}
	for _, name := range []string{"line", "json"} {
		for _, size := range []int{5e4, 5e5, 5e6} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				message := `"` + strings.Repeat("x", size) + "\"\n"
				b.SetBytes(int64(size))
				b.ReportAllocs()
				for b.Loop() {
					src := &cancelingReader{src: strings.NewReader(message), size: func() int { return 100 }, cancels: func() bool { return true }}
					r := stream.NewReader(src)
					require.NoError(b, src.retry(b, func(ctx context.Context) error { return methods[name](ctx, r) }))
					require.NoError(b, r.Close())
				}
			})
		}
	}
}

// BenchmarkIdleConnection reports the heap and stack that a Reader and a Writer
// add to a connection that has carried 100 kB each way and now waits for a line.
func BenchmarkIdleConnection(b *testing.B) {
	inUse := func() int64 {
		runtime.GC()
		runtime.GC() // the first only moves pooled blocks aside
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc + m.StackInuse)
	}
	for name, wrap := range map[string]func(net.Conn) net.Conn{"tcp": func(c net.Conn) net.Conn { return c }, "hidden": hideConnType} {
		b.Run(name, func(b *testing.B) {
			const conns = 1000
			var near, far [conns]net.Conn
			for i := range conns {
				near[i], far[i] = socketPair(b, "tcp")
			}
			ctx, traffic := b.Context(), append(bytes.Repeat([]byte("x"), 100e3), '\n')
			before := inUse()
			for i := range conns {
				r, w := readerOf(b, wrap(near[i])), writerOf(b, wrap(near[i]))
				require.NoError(b, w.Write(ctx, traffic))
				_, err := io.CopyN(far[i], far[i], int64(len(traffic)))
				require.NoError(b, err)
				_, err = r.ReadLine(ctx)
				require.NoError(b, err)
				leaveReadPending(b, r)
			}
			b.ReportMetric(float64(inUse()-before)/conns, "B/conn")
			b.ReportMetric(0, "ns/op")
		})
	}
}
