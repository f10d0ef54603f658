package cancel_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestLockWaits(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		var m cancel.Mutex
		require.True(t, m.TryLock())
		return waittest.Wait{Call: m.Lock, Release: m.Unlock}
	})
}

func TestWaitersAreServedInOrderAndACanceledOneIsSkipped(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var (
			m     cancel.Mutex
			wg    sync.WaitGroup
			order []int
		)
		require.NoError(t, m.Lock(ctx))
		quitter := cancel.NewToken(ctx)
		for i, ctx := range []context.Context{ctx, quitter, ctx, ctx} {
			wg.Go(func() {
				if m.Lock(ctx) == nil {
					order = append(order, i)
					m.Unlock()
				}
			})
			synctest.Wait()
		}
		assert.False(t, m.TryLock())
		quitter.Cancel(nil)
		m.Unlock()
		wg.Wait()
		assert.Equal(t, []int{0, 2, 3}, order)
	})
}

func TestAStrayUnlockPanicsAndDoesNoHarm(t *testing.T) {
	var m cancel.Mutex
	assert.PanicsWithValue(t, "cancel.Mutex.Unlock: the mutex is not locked", m.Unlock)
	assert.True(t, m.TryLock())
	assert.False(t, m.TryLock())
}

// A lateToken is canceled when a wait asks for its Done channel, and unlocks m at
// that moment. It returns a nil channel, so the wait does not see the
// cancellation.
type lateToken struct {
	*cancel.Token
	m *cancel.Mutex
}

func (c lateToken) Done() <-chan struct{} {
	c.Cancel(nil)
	c.m.Unlock()
	return nil
}

func TestALockThatWasWonIsReportedThoughTheContextEnded(t *testing.T) {
	var m cancel.Mutex
	require.True(t, m.TryLock())
	assert.NoError(t, m.Lock(lateToken{cancel.NewToken(t.Context()), &m}))
	assert.False(t, m.TryLock())
}
