package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/belay/belay/examples/orders/orderspb"
)

func TestTheEmbeddedBrokerKeepsOrdersAcrossACrash(t *testing.T) {
	b := newBackend(t)
	path := filepath.Join(t.TempDir(), "live settings.json")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	write(`{"max_quantity": 5, "paused": true}`)
	args := []string{"-settings", path, "-broker-data", t.TempDir()}

	in := startInstance(t, b.databaseURL.String(), args...)
	order := newOrder()
	submit(t, in, order)
	in.stop(t, syscall.SIGKILL)
	assert.False(t, b.isStored(t, order), "the consumer is paused")

	in = startInstance(t, b.databaseURL.String(), args...)
	write(`{"max_quantity": 5, "pause": false}`)
	eventually(t, func(t *assert.CollectT) { assert.Contains(t, in.log(t), "unknown field") })
	assert.False(t, b.isStored(t, order), "the last good settings apply")

	write("{\"max_quantity\": 1, \"paused\": false}\r\n")
	eventually(t, func(t *assert.CollectT) {
		assert.True(t, b.isStored(t, order), "the new limit does not apply to an order that has a receipt")
		assert.Regexp(t, `(?m)^orders_stored_total\S* 1$`, in.get(t, "/metrics"))
	})
	_, err := in.Place(t.Context(), newOrder())
	assert.ErrorContains(t, err, "the quantity must be from 1 to 1")

	assert.Contains(t, in.get(t, "/metrics"), "belay_task_active")
	assert.Contains(t, in.get(t, "/tasks?format=text"), "(*consumer).consume")
	in.stop(t, syscall.SIGTERM)
}

func TestAnIdleStreamDoesNotHoldUpAShutdown(t *testing.T) {
	b := newBackend(t)
	in := startInstance(t, b.databaseURL.String(), "-broker", b.broker.ClientURL())
	call := submit(t, in, newOrder())

	require.NoError(t, in.cmd.Process.Signal(syscall.SIGTERM))
	_, err := call.Recv()
	assert.Equal(t, codes.Unavailable, status.Code(err))
	assert.ErrorContains(t, err, "the server is stopping")
	assert.NoError(t, in.cmd.Wait())
}

func TestABadStartSaysWhy(t *testing.T) {
	b := newBackend(t)
	for _, test := range []struct{ url, arg, want string }{
		{"", "-broker=", "DATABASE_URL is not set"},
		{"nonsense", "-broker=", "cannot parse"},
		{b.databaseURL.String(), "extra", `unexpected argument "extra"`},
		{b.databaseURL.String(), "-settings=missing.json", "missing.json"},
		{b.databaseURL.String(), "-broker-data=schema.sql", "the directory schema.sql"},
		{b.databaseURL.String(), "-admin=" + b.broker.Addr().String(), "address already in use"},
	} {
		out, err := program(t, test.url, test.arg).CombinedOutput()
		assert.EqualError(t, err, "exit status 1", test.want)
		assert.Contains(t, string(out), test.want)
	}
}

// submit sends an order that must be taken, and returns the call, which is still open.
func submit(t *testing.T, client orderspb.OrdersClient, order *orderspb.Order) orderspb.Orders_SubmitClient {
	call, err := client.Submit(t.Context())
	require.NoError(t, err)
	require.NoError(t, call.Send(order))
	receipt, err := call.Recv()
	require.NoError(t, err)
	require.Empty(t, receipt.GetRejection())
	return call
}
