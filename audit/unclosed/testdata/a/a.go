package a

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"strings"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

var work future.Func[int]

func double(_ context.Context, n int) (int, error) { return 2 * n, nil }

func neverClosed(ctx context.Context, conn net.Conn, l net.Listener) {
	s := future.NewScope(ctx) // want "scope is not always closed"
	future.Spawn(s, work)
	set := future.NewSet[int](ctx) // want "set is not always closed"
	set.Go(work)
	p := pool.New(pool.Config{}) // want "pool is not always closed"
	pool.Do(ctx, p, work)
	r := stream.NewReader(conn) // want "reader is not always closed"
	w := stream.NewWriter(conn) // want "writer is not always closed"
	stream.Copy(ctx, w, r)
	json.NewEncoder(w.Bind(ctx)).Encode(1)
	stream.NewListener(l).Accept(ctx) // want "listener is not always closed"
}

func everyMaker(ctx context.Context, src *stream.Stream[int]) {
	stream.New(ctx, work)                              // want "stream is not always closed"
	stream.FromSeq(slices.Values([]int{1}))            // want "stream"
	stream.MapUnordered(ctx, src, 2, double)           // want "stream"
	stream.Filter(src, func(int) bool { return true }) // want "stream"
	stream.Merge(src, src)                             // want "stream"
	stream.Until(ctx, src).OnDiscard(func(int) {})     // want "stream"
}

func onlyTheLastOfAChain(ctx context.Context) error {
	src := stream.New(ctx, work)
	batches := stream.Batch(stream.Map(ctx, src, 2, double), 10, 0) // want "stream"
	for _, err := range batches.All(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

func shutDownOnSuccess(ctx context.Context, conn net.Conn) error {
	w := stream.NewWriter(conn) // want "writer"
	if err := w.WriteLine(ctx, nil); err != nil {
		return err
	}
	return w.Shutdown(ctx)
}

func permitLost(ctx context.Context, q *stream.Queue[int]) error {
	permit, err := q.Reserve(ctx) // want "permit is not always used or released"
	if err != nil {
		return err
	}
	v, err := work(ctx)
	if err != nil {
		return err
	}
	permit.Send(v)
	return nil
}

func permitSelected(ctx context.Context, q *stream.Queue[int]) error {
	return sel.Select(ctx,
		sel.On(q.Permits(), func(p *stream.Permit[int], err error) error { // want "permit"
			return err
		}),
		sel.On(q.Permits(), func(p *stream.Permit[int], err error) error {
			if err == nil {
				p.Send(1)
			}
			return err
		}),
	)
}

type lineSource struct{ in *stream.Reader }

func newLineSource(conn net.Conn) *lineSource {
	return &lineSource{stream.NewReader(conn)} // want "reader"
}

func (d *lineSource) line(ctx context.Context) ([]byte, error) { return d.in.ReadLine(ctx) }

type peer struct {
	out    *stream.Writer
	closed bool
}

func newPeer(conn net.Conn) *peer { return &peer{out: stream.NewWriter(conn)} }

func (p *peer) close() {
	if !p.closed {
		p.closed = true
		p.out.Close()
	}
}

func peerLeft(ctx context.Context, conn net.Conn) error {
	p := newPeer(conn) // want "writer"
	return p.out.Flush(ctx)
}

func peerClosed(ctx context.Context, conn net.Conn) error {
	p := newPeer(conn)
	defer p.close()
	return p.out.Flush(ctx)
}

func permitKept(ctx context.Context, q *stream.Queue[int]) error {
	for {
		permit, err := q.Reserve(ctx)
		if err != nil {
			return err
		}
		v, err := work(ctx)
		if err != nil {
			permit.Release()
			continue
		}
		permit.Send(v)
	}
}

func errorJudgedElsewhere(ctx context.Context, q *stream.Queue[int], ok func(error) bool, transient error) error {
	if permit, err := q.Reserve(ctx); ok(err) {
		permit.Send(1)
	}
	for {
		permit, err := q.Reserve(ctx)
		if errors.Is(err, transient) {
			continue
		} else if err != nil {
			return err
		}
		permit.Send(1)
	}
}

func chainClosed(ctx context.Context) error {
	a, b := stream.New(ctx, work).OnDiscard(func(int) {}), stream.New(ctx, work)
	b.OnDiscard(func(int) {})
	all := stream.Map(ctx, stream.Merge(a, b), 2, double)
	defer all.Close()
	for _, err := range all.All(ctx) {
		if err != nil {
			return err
		}
	}
	return nil
}

func closedByATask(s *future.Scope, conn net.Conn) {
	r := stream.NewReader(conn)
	s.Go(func(context.Context) error { return r.Close() })
}

func closedAsAnInterface(conn net.Conn) {
	var c io.Closer = stream.NewWriter(conn)
	defer c.Close()
}

func returnedByAFunc(ctx context.Context, conn net.Conn) (*stream.Reader, error) {
	return future.Race(ctx, func(context.Context) (*stream.Reader, error) { return stream.NewReader(conn), nil })
}

func nothingToClose(ctx context.Context, r *stream.Reader, ch chan int) {
	stream.NewReader(strings.NewReader("")).ReadLine(ctx)
	stream.FromChan(ch).Next(ctx)
	r.Lines().Next(ctx)
}

func fatal(ctx context.Context, conn net.Conn) {
	r := stream.NewReader(conn)
	if _, err := r.ReadLine(ctx); err != nil {
		log.Fatal(err)
	}
	r.Detach(ctx)
}

var shared *pool.Pool

func setUp() { shared = pool.New(pool.Config{}) }

func blockingStreamIsLeftOpen(ctx context.Context, recv func() (int, error)) (int, error) {
	s := stream.FromBlocking(recv, nil) // want "this stream is not always closed"
	return s.Next(ctx)
}

func blockingStreamIsAbandoned(ctx context.Context, recv func() (int, error)) (int, error) {
	s := stream.FromBlocking(recv, nil)
	defer s.Abandon()
	return s.Next(ctx)
}
