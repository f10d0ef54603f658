package await_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/waittest"
)

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}

func TestNextWaits(t *testing.T) {
	waittest.Check(t, func(testing.TB) waittest.Wait {
		var l await.Latch
		poll := func() (int, <-chan struct{}, error) { //nolint:unparam // Next fixes the signature.
			if l.IsSet() {
				return 1, nil, nil
			}
			return 0, l.Chan(), nil
		}
		return waittest.Wait{Release: l.Set, Call: func(ctx context.Context) error {
			_, err := await.Next(ctx, poll)
			return err
		}}
	})
}

func TestNextLeavesASourceThatIsAlwaysWorthPolling(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	polls := 0
	_, err := await.Next(ctx, func() (int, <-chan struct{}, error) {
		polls++
		stop(waittest.ErrCause)
		return 0, await.Closed(), nil
	})
	waittest.Canceled(t, err)
	assert.Equal(t, 1, polls)
}

func TestSignalWakesOnlyThoseWhoCameBefore(t *testing.T) {
	var s await.Signal
	s.Notify()
	before := s.Chan()
	assert.False(t, isClosed(before))
	s.Notify()
	assert.True(t, isClosed(before))
	assert.False(t, isClosed(s.Chan()))
}

func TestLatchStaysSet(t *testing.T) {
	var l await.Latch
	before := l.Chan()
	assert.False(t, l.IsSet() || isClosed(before))
	l.Set()
	l.Set()
	assert.True(t, l.IsSet() && isClosed(before) && isClosed(l.Chan()))
}

func TestALatchAndItsChannelNeverDisagree(t *testing.T) {
	for round := range 5000 {
		var l await.Latch
		ch := l.Chan()
		go l.Set()
		go l.Set()
		first, second := l.IsSet, func() bool { return isClosed(ch) }
		if round%2 == 0 {
			first, second = second, first
		}
		for spins := 0; !first(); spins++ {
			if spins > 1000 {
				runtime.Gosched()
			}
		}
		assert.True(t, second())
	}
}
