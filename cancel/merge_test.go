package cancel_test

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestMergeHasOnlyTheFirstParentsValues(t *testing.T) {
	ctx, stop := cancel.Merge(context.WithValue(t.Context(), key("a"), 1), context.WithValue(t.Context(), key("b"), 2))
	defer stop()
	assert.Equal(t, 1, ctx.Value(key("a")))
	assert.Nil(t, ctx.Value(key("b")))
	_, has := ctx.Deadline()
	assert.False(t, has)
}

func TestMergeEndsAtTheEarliestDeadlineWithItsError(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		late, stop := context.WithTimeout(ctx, time.Hour)
		defer stop()
		early, stop := context.WithTimeoutCause(ctx, time.Second, waittest.ErrCause)
		defer stop()
		merged, stop := cancel.Merge(ctx, late, early)
		defer stop()
		child, stop := context.WithCancel(merged)
		defer stop()

		deadline, _ := merged.Deadline()
		assert.Equal(t, time.Second, time.Until(deadline))
		<-child.Done()
		assert.Zero(t, time.Until(deadline))
		for _, ctx := range []context.Context{merged, child} {
			assert.Equal(t, context.DeadlineExceeded, ctx.Err())
			assert.Same(t, waittest.ErrCause, context.Cause(ctx))
		}
	})
}

func TestMergeNeverLagsBehindAParent(t *testing.T) {
	for range 1000 {
		other := cancel.NewToken(t.Context())
		merged, stop := cancel.Merge(t.Context(), other)
		other.Cancel(waittest.ErrCause)
		waittest.Canceled(t, cancel.Check(merged))
		stop()
	}
}

func TestMergeBreaksTiesByArgumentOrder(t *testing.T) {
	second := cancel.NewToken(t.Context())
	second.Cancel(errors.New("second"))
	merged, stop := cancel.Merge(t.Context(), waittest.Done(t.Context()), second)
	defer stop()
	assert.Same(t, waittest.ErrCause, context.Cause(merged))
}

func TestStoppingAMergeLeavesItsParentsAndFixesItsCause(t *testing.T) {
	parent := cancel.NewToken(t.Context())
	merged, stop := cancel.Merge(parent)
	stop()
	stop()
	assert.False(t, parent.Canceled())
	parent.Cancel(waittest.ErrCause)
	assert.Same(t, context.Canceled, cancel.Check(merged))
}

func TestEveryoneSeesTheSameEndOfAMerge(t *testing.T) {
	for range 300 {
		a, b := cancel.NewToken(t.Context()), cancel.NewToken(t.Context())
		merged, stop := cancel.Merge(a, b)
		var (
			wg     sync.WaitGroup
			causes [3]error
		)
		for i, end := range []func(){func() { a.Cancel(errors.New("a")) }, func() { b.Cancel(errors.New("b")) }, stop} {
			wg.Go(func() {
				end()
				causes[i] = context.Cause(merged)
			})
		}
		wg.Wait()
		assert.Error(t, causes[0])
		assert.Equal(t, [3]error{causes[0], causes[0], causes[0]}, causes)
	}
}

func TestAWaitUnderAMergeEndsWithEitherParent(t *testing.T) {
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		merged, stop := cancel.Merge(ctx, t.Context())
		defer stop()
		if err := cancel.Sleep(merged, time.Minute); err != nil {
			assert.ErrorIs(t, err, context.Cause(ctx))
		}
	})
}

func TestNilContextsAreRefused(t *testing.T) {
	var none context.Context
	assert.PanicsWithValue(t, "cancel.Merge: a context is nil", func() { _, _ = cancel.Merge(t.Context(), none) })
	assert.PanicsWithValue(t, "cancel.NewToken: parent is nil", func() { cancel.NewToken(none) })
}

func TestNothingHoldsOnToAStoppedMergeOrShield(t *testing.T) {
	live := cancel.NewToken(t.Context())
	defer live.Cancel(nil)
	for name, derive := range map[string]func(context.Context) (context.Context, context.CancelFunc){
		"Merge": func(ctx context.Context) (context.Context, context.CancelFunc) { return cancel.Merge(ctx, live) },
		"Shield's watch": func(ctx context.Context) (context.Context, context.CancelFunc) {
			return cancel.Shield(ownerContext{live, ctx}, time.Hour)
		},
		"Shield's timer": func(ctx context.Context) (context.Context, context.CancelFunc) {
			return cancel.Shield(waittest.Done(ctx), time.Hour)
		},
	} {
		value := new([100]byte)
		held := weak.Make(value)
		_, stop := derive(context.WithValue(context.Background(), key("k"), value))
		stop()
		assert.Eventually(t, func() bool {
			runtime.GC()
			return held.Value() == nil
		}, 30*time.Second, time.Millisecond, name)
	}
}

// An ownerContext ends when its Context does, and keeps other in memory.
type ownerContext struct {
	context.Context
	other context.Context
}
