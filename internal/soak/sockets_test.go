package soak

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

const maxFrame = 8 << 10

// A frameServer answers each frame with its reverse, in order. A frame passes
// through a Reader, a Map, the pool, a middleware stack and a Writer.
type frameServer struct {
	listener  *stream.Listener
	addr      net.Addr
	accepting *future.Task[struct{}]
	handlers  middleware.Stack[[]byte]
	expected  sync.Map // maps a client's first line to the func(net.Conn, []byte) that serves it
}

func newFrameServer(env *environment) *frameServer {
	l := listen()
	s := &frameServer{listener: stream.NewListener(l), addr: l.Addr()}
	s.handlers.Use(
		func(ctx context.Context, _ []byte, next middleware.Next) error {
			if err := pool.Yield(ctx); err != nil {
				return err
			}
			return next(ctx)
		},
		func(_ context.Context, frame []byte, _ middleware.Next) error {
			if string(frame) == "panic" {
				panic(errInjected)
			}
			slices.Reverse(frame)
			return nil
		},
	)
	s.accepting = future.Go(context.Background(), future.Void(func(ctx context.Context) error {
		return sel.Loop(ctx, sel.On(s.listener, func(conn net.Conn, err error) error {
			if err == nil && !env.scope.Go(func(ctx context.Context) error { return s.dispatch(ctx, conn) }) {
				return errors.Join(errors.New("the scope refused a connection"), conn.Close())
			}
			return err
		}))
	}))
	return s
}

// dispatch reads a line that names an episode. It passes the connection, and any
// bytes that were read after the line, to that episode.
func (s *frameServer) dispatch(ctx context.Context, conn net.Conn) error {
	r := stream.NewReader(conn)
	defer r.Close()
	line, err := r.ReadLine(ctx)
	if err != nil {
		return err
	}
	serve, ok := s.expected.LoadAndDelete(string(line))
	if !ok {
		return fmt.Errorf("nobody expects %q", line)
	}
	rest, err := r.Detach(ctx)
	if err == nil {
		serve.(func(net.Conn, []byte))(conn, rest)
	}
	return err
}

func (s *frameServer) close() error {
	defer s.accepting.Stop()
	err := s.listener.Close()
	if _, ended := s.accepting.Await(context.Background()); !errors.Is(ended, stream.ErrClosed) {
		return errors.Join(err, ended)
	}
	return err
}

// serve answers the frames on conn, and returns the error that ended them.
func (s *frameServer) serve(ctx context.Context, e *episode, conn net.Conn) error {
	r := e.newReader(conn, stream.MaxSize(maxFrame), stream.BufferSize(64<<e.intN(10)))
	defer r.Close()
	w := stream.NewWriter(e.trackAndMaybeWrap(conn), stream.KeepOpen(), stream.BufferSize(64<<e.intN(10)))
	defer w.Close()

	answers := stream.Map(ctx, r.Frames(), 1+e.intN(4), func(ctx context.Context, frame []byte) ([]byte, error) {
		return retryCanceled(ctx, e, func(ctx context.Context) ([]byte, error) {
			return pool.Do(ctx, e.cpu, func(ctx context.Context) ([]byte, error) {
				answer := slices.Clone(frame)
				return answer, s.handlers.Run(ctx, answer)
			})
		})
	})
	defer catchPanic(answers.Close) //nolint:errcheck // Frames need no cleanup.
	for {
		var answer []byte
		err := catchPanic(func() (err error) {
			answer, err = retryCanceled(ctx, e, answers.Next)
			return err
		})
		if errors.Is(err, stream.ErrTooLong) {
			answer, err = []byte("too long"), nil
		}
		if err == nil {
			err = e.retryCanceled(ctx, func(ctx context.Context) error { return w.WriteFrame(ctx, answer) })
		}
		if err != nil {
			_ = e.retryCanceled(ctx, w.Flush)
			return err
		}
	}
}

// frames connects to the frame server as a peer that either behaves well or fails
// in one of several ways.
func frames(ctx context.Context, e *episode) {
	peer := []string{"well-behaved", "well-behaved", "cut in mid-frame", "panic-causing", "reset"}[e.intN(5)]
	var wire []byte
	var want [][]byte
	for i := range 1 + e.intN(60) {
		frame := bytes.Repeat(fmt.Appendf(nil, "%d,", i), e.intN(1<<e.intN(13)))
		wire = append(binary.BigEndian.AppendUint32(wire, uint32(len(frame))), frame...)
		if slices.Reverse(frame); len(frame) > maxFrame {
			frame = []byte("too long")
		}
		want = append(want, frame)
	}
	wantEnd := io.EOF
	switch peer {
	case "cut in mid-frame":
		wire, wantEnd = append(wire, "\x00\x00\x00\x09half"[:1+e.intN(8)]...), io.ErrUnexpectedEOF
	case "panic-causing":
		wire, wantEnd = append(wire, "\x00\x00\x00\x05panic"...), errInjected
		e.count("panics", 1)
	}

	conn, err := e.dial(ctx, e.frames.addr)
	if !e.checkError("dial", err) {
		return
	}
	r := e.newReader(conn, stream.BufferSize(64<<e.intN(10)))
	defer r.Close()
	dispatched, ended := future.NewPromise[struct{}](), future.NewPromise[error]()
	e.frames.expected.Store(e.name, func(conn net.Conn, rest []byte) {
		if len(rest) > 0 {
			e.failf("Detach returned %q, which was never sent", rest)
		}
		dispatched.Resolve(struct{}{})
		ended.Resolve(e.frames.serve(ctx, e, conn))
	})
	_, _ = fmt.Fprintf(conn, "%s\r\n", e.name)
	_, err = retryCanceled(ctx, e, dispatched.Await)
	e.checkError("the greeting", err)

	sending := future.Go(ctx, future.Void(func(ctx context.Context) error {
		if err := sendInPieces(ctx, e, conn, wire); err != nil || peer == "reset" {
			return err
		}
		return conn.CloseWrite()
	}))
	defer sending.Stop()
	if peer == "reset" {
		want = want[:e.intN(len(want))]
	}
	got := 0
	for ; got < len(want) || peer != "reset"; got++ {
		frame, err := retryCanceled(ctx, e, r.ReadFrame)
		if err != nil {
			if peer != "panic-causing" && (err != io.EOF || got < len(want)) { // a panic stops the chain at once
				e.failf("a %s peer got %v after %d of %d frames", peer, err, got, len(want))
			}
			break
		}
		if got >= len(want) || !bytes.Equal(frame, want[got]) {
			e.failf("frame %d of a %s peer is wrong: %.40q", got, peer, frame)
			break
		}
	}
	_ = conn.SetLinger(0)
	e.checkError("closing the reader", r.Close())

	end, err := retryCanceled(ctx, e, ended.Await)
	if e.checkError("the server", err) && peer != "reset" && !errors.Is(end, wantEnd) {
		e.failf("the server of a %s peer ended with %v", peer, end)
	}
	e.count("frames echoed", got)
	e.count("peers: "+peer, 1)
}

// newReader returns a Reader of conn, and lets it own the deadline half of the time.
// That has an effect only if conn is not wrapped.
func (e *episode) newReader(conn net.Conn, opts ...stream.Option) *stream.Reader {
	if e.oneIn(2) {
		opts = append(opts, stream.OwnDeadline())
	}
	return stream.NewReader(e.trackAndMaybeWrap(conn), opts...)
}

// sendInPieces sends data in pieces of random size, which ignore message
// boundaries.
func sendInPieces(ctx context.Context, e *episode, conn net.Conn, data []byte) error {
	w := stream.NewWriter(e.trackAndMaybeWrap(conn), stream.KeepOpen(), stream.BufferSize(16<<e.intN(10)))
	defer w.Close()
	for len(data) > 0 {
		piece := data[:min(len(data), 1+e.intN(1<<e.intN(14)))]
		data = data[len(piece):]
		if err := e.retryCanceled(ctx, func(ctx context.Context) error { return w.Write(ctx, piece) }); err != nil {
			return err
		}
		if err := e.maybeDelay(ctx); err != nil {
			return err
		}
	}
	return w.Shutdown(ctx)
}

// relay accepts a connection, takes lines and JSON from it, and copies the rest.
func relay(ctx context.Context, e *episode) {
	raw := listen()
	l := stream.NewListener(raw)
	defer func() { e.checkError("closing the listener", l.Close()) }()

	var text strings.Builder
	lines, values := e.intN(30), e.intN(30)
	for i := range lines {
		fmt.Fprintf(&text, "línea %d%s", i, []string{"\n", "\r\n"}[e.intN(2)])
	}
	for i := range values {
		fmt.Fprintf(&text, `{"n": %d, "s": "}\""}`, i)
	}
	rest := strings.Repeat(e.name, e.intN(2000))
	sending := future.Go(ctx, future.Void(func(ctx context.Context) error {
		conn, err := e.dial(ctx, raw.Addr())
		if err != nil {
			return err
		}
		defer conn.Close()
		return sendInPieces(ctx, e, conn, []byte(text.String()+rest))
	}))
	defer sending.Stop()

	conn, err := retryCanceled(ctx, e, l.Accept)
	if !e.checkError("Accept", err) {
		return
	}
	_, _, _ = l.Poll() // leaves an Accept pending, for Close to end
	r := e.newReader(conn, stream.BufferSize(1<<e.intN(16)+8))
	defer func() { e.checkError("closing the reader", r.Close()) }()

	for i := range lines {
		if line, err := retryCanceled(ctx, e, r.ReadLine); string(line) != fmt.Sprint("línea ", i) {
			e.failf("line %d is %q, %v", i, line, err)
			return
		}
	}
	for i := range values {
		v := struct{ N int }{-1}
		if err := e.retryCanceled(ctx, func(ctx context.Context) error { return r.ReadJSON(ctx, &v) }); v.N != i {
			e.failf("value %d is %v, %v", i, v, err)
			return
		}
	}
	var copied strings.Builder
	var total int64
	w := stream.NewWriter(&copied, stream.BufferSize(1<<e.intN(16)))
	e.checkError("Copy", e.retryCanceled(ctx, func(ctx context.Context) error {
		n, err := stream.Copy(ctx, w, r)
		total += n
		return err
	}))
	if e.checkError("Shutdown", w.Shutdown(ctx)) && (copied.String() != rest || total != int64(len(rest))) {
		e.failf("Copy counted %d and moved %d of %d bytes, or changed them", total, copied.Len(), len(rest))
	}
	e.count("lines and JSON values read", lines+values)
	e.count("bytes copied", len(rest))
}
