package docs_test

import (
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

type message struct {
	ID   int64
	Text string
}

type client struct {
	w        *stream.Writer
	receiver *future.Task[struct{}]
	lastID   atomic.Int64
	waiting  sync.Map // of *future.Promise[string], by ID
}

func newClient(ctx context.Context, conn net.Conn) *client {
	c := &client{w: stream.NewWriter(conn)}
	c.receiver = future.Go(ctx, future.Void(func(ctx context.Context) error {
		r := stream.NewReader(conn, stream.RequireNewline())
		defer r.Close()
		for {
			var m message
			if err := r.ReadJSON(ctx, &m); err != nil {
				return err
			}
			if reply, ok := c.waiting.Load(m.ID); ok {
				reply.(*future.Promise[string]).Resolve(m.Text)
			}
		}
	}))
	return c
}

func (c *client) Call(ctx context.Context, text string) (answer string, err error) {
	id, reply := c.lastID.Add(1), future.NewPromise[string]()
	c.waiting.Store(id, reply)
	defer c.waiting.Delete(id)

	if err := c.w.WriteJSON(ctx, message{id, text}); err != nil {
		return "", err
	}
	err = sel.Select(ctx,
		sel.On(reply, func(text string, err error) error {
			answer = text
			return err
		}).Priority(1),
		sel.On(c.receiver, func(_ struct{}, err error) error { return err }),
	)
	return answer, err
}

func (c *client) Close() error {
	c.receiver.Stop()
	return c.w.Close()
}

// shout answers each message in capitals, longer ones later, until conn ends.
func shout(ctx context.Context, conn net.Conn) {
	r, w := stream.NewReader(conn, stream.RequireNewline()), stream.NewWriter(conn)
	defer r.Close()
	defer w.Close()
	_ = future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
		for {
			var m message
			if err := r.ReadJSON(ctx, &m); err != nil {
				return err
			}
			s.Go(func(ctx context.Context) error {
				if err := cancel.Sleep(ctx, time.Duration(len(m.Text))*time.Second); err != nil {
					return err
				}
				return w.WriteJSON(ctx, message{m.ID, strings.ToUpper(m.Text)})
			})
		}
	})
}

func TestACanceledCallDisturbsNoOther(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		near, far := net.Pipe()
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { shout(t.Context(), far) })
		c := newClient(t.Context(), near)
		defer c.Close()

		other := future.Go(t.Context(), func(ctx context.Context) (string, error) { return c.Call(ctx, "slowly") })
		defer other.Stop()
		if answer, err := c.Call(ctx, "hi"); err == nil {
			assert.Equal(t, "HI", answer)
		}
		answer, err := other.Await(t.Context())
		require.NoError(t, err)
		assert.Equal(t, "SLOWLY", answer)

		time.AfterFunc(time.Second, func() { _ = far.Close() })
		_, err = c.Call(t.Context(), "unanswered")
		assert.Error(t, err)
	})
}
