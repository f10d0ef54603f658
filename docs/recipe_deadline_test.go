package docs_test

import (
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

// A lockClient copies its context's deadline to its socket, and does not watch Done.
type lockClient struct{ conn net.Conn }

func (c lockClient) Unlock(ctx context.Context, key string) error {
	deadline, _ := ctx.Deadline()
	if err := c.conn.SetDeadline(deadline); err != nil {
		return err
	}
	_, err := io.WriteString(c.conn, key)
	return err
}

func unlock(ctx context.Context, client lockClient, key string) error {
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer stop()
	return client.Unlock(ctx, key)
}

func TestUnlockOutlivesItsContextButNotASilentServer(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		conn, server := net.Pipe()
		defer conn.Close()
		ctx, stop := context.WithTimeout(ctx, 0)
		defer stop()

		go func() { _, _ = server.Read(make([]byte, 3)) }() // it answers only once
		require.NoError(t, unlock(ctx, lockClient{conn}, "key"))

		began := time.Now()
		assert.ErrorIs(t, unlock(ctx, lockClient{conn}, "key"), os.ErrDeadlineExceeded)
		assert.Equal(t, 5*time.Second, time.Since(began))
	})
}
