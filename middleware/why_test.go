package middleware_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func TestWhySaysWhatEndedALayersContext(t *testing.T) {
	var outer, inner context.Context
	started := make(chan struct{})
	_, err := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
		outer = ctx
		go next(ctx) //nolint:errcheck // The layer is meant to return first.
		<-started
		return nil
	}, named("between"), last(func(ctx context.Context) error {
		inner = ctx
		close(started)
		<-ctx.Done()
		return nil
	}))
	require.NoError(t, err)
	assert.Equal(t, "middleware chain returned", cancel.Why(outer).What)
	assert.Equal(t, "middleware returned before its next", cancel.Why(inner).What)

	token := cancel.NewToken(t.Context())
	_, err = run(token, named("a"), last(func(ctx context.Context) error {
		token.Cancel(nil)
		assert.Equal(t, cancel.Why(token), cancel.Why(ctx))
		return nil
	}))
	require.NoError(t, err)
}

func TestAChainInASharedRunIsNotNestedInItsCallers(t *testing.T) {
	_, err := run(t.Context(), func(ctx context.Context, tr *trace, _ next) error {
		_, err := future.NewLazy(func(ctx context.Context) (int, error) {
			assert.Error(t, nestedContext(t, ctx, tr).Err(), "it ends when it returns")
			return 0, nil
		}).Await(ctx)
		return err
	})
	require.NoError(t, err)
}
