package docs_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/testutil"
)

// A remoteLease takes a round trip to acquire and to release.
type remoteLease struct{ held bool }

func (l *remoteLease) Acquire(ctx context.Context) error { return l.set(ctx, true) }
func (l *remoteLease) Release(ctx context.Context) error { return l.set(ctx, false) }

func (l *remoteLease) set(ctx context.Context, held bool) error {
	err := cancel.Sleep(ctx, 50*time.Millisecond)
	if err == nil {
		l.held = held
	}
	return err
}

func withLease(ctx context.Context, lease *remoteLease, work func(context.Context) error) (err error) {
	if err := lease.Acquire(ctx); err != nil {
		return err
	}
	defer func() {
		ctx, stop := cancel.Shield(ctx, 5*time.Second)
		defer stop()
		err = errors.Join(err, lease.Release(ctx))
	}()
	return work(ctx)
}

func TestTheLeaseIsReleasedWhereverTheCancelFalls(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var lease remoteLease
		_ = withLease(ctx, &lease, func(ctx context.Context) error {
			return cancel.Sleep(ctx, time.Second)
		})
		assert.False(t, lease.held)
	})
}
