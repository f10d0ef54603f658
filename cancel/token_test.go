package cancel_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

type key string

func TestTokenKeepsTheFirstCause(t *testing.T) {
	token := cancel.NewToken(t.Context())
	assert.False(t, token.Canceled())
	token.Cancel(waittest.ErrCause)
	token.Cancel(errors.New("second"))
	assert.True(t, token.Canceled())
	waittest.Canceled(t, cancel.Check(token))

	token = cancel.NewToken(t.Context())
	token.Cancel(nil)
	assert.Same(t, context.Canceled, context.Cause(token))
}

func TestCancelGoesDownAndNotUp(t *testing.T) {
	root := cancel.NewToken(t.Context())
	left, right := root.Child(), root.Child()
	left.Cancel(nil)
	assert.False(t, root.Canceled() || right.Canceled())
	root.Cancel(waittest.ErrCause)
	waittest.Canceled(t, cancel.Check(right))
	assert.True(t, root.Child().Canceled())
}

func TestTokenHasItsParentsValuesAndDeadline(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		ctx, stop := context.WithTimeout(context.WithValue(ctx, key("k"), 1), time.Second)
		defer stop()
		token := cancel.NewToken(ctx)
		deadline, _ := token.Deadline()
		assert.Equal(t, time.Second, time.Until(deadline))
		assert.Equal(t, 1, token.Value(key("k")))
		<-token.Done()
		assert.Equal(t, context.DeadlineExceeded, token.Err())
	})
}

func TestDerivedContextsCostNoGoroutine(t *testing.T) {
	token := cancel.NewToken(t.Context())
	merged, stop := cancel.Merge(t.Context(), token)
	defer stop()
	shield, stop := cancel.Shield(t.Context(), time.Second)
	defer stop()

	before := runtime.NumGoroutine()
	for _, parent := range []context.Context{token, merged, shield} {
		for range 100 {
			_, stop := context.WithCancel(context.WithValue(parent, key("k"), 1))
			defer stop()
		}
	}
	assert.Less(t, runtime.NumGoroutine(), before+50)
}
