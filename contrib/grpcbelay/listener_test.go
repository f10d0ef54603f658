package grpcbelay

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestAListenerRemembersOnlyOpenConnections(t *testing.T) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	memory, dialMemory := testutil.NewListener()
	for name, test := range map[string]struct {
		listener net.Listener
		dial     func(context.Context) (net.Conn, error)
		want     net.Conn
	}{
		"TCP":   {tcp, func(context.Context) (net.Conn, error) { return net.Dial("tcp", tcp.Addr().String()) }, new(net.TCPConn)},
		"other": {memory, dialMemory, new(flaggedConn)},
	} {
		t.Run(name, func(t *testing.T) {
			l := newListener(test.listener)
			defer l.Close()
			connect := func() (client, server net.Conn) {
				client, err := test.dial(t.Context())
				require.NoError(t, err)
				t.Cleanup(func() { client.Close() })
				server, err = l.Accept()
				require.NoError(t, err)
				return client, server
			}

			early, server := connect()
			assert.IsType(t, test.want, server)
			for range 50 {
				_, server := connect()
				server.Close()
			}
			assert.Less(t, len(l.conns), 5)

			l.closeConns()
			late, _ := connect()
			for _, client := range []net.Conn{early, late} {
				_, err := client.Read(make([]byte, 1))
				assert.Equal(t, io.EOF, err)
			}
		})
	}
}
