package cancel_test

import (
	"context"
	"errors"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/await/errtest"
	"github.com/belay/belay/internal/waittest"
)

var errKilled = errors.New("signal: killed")

func TestWrapChangesNothingWithoutAnErrorAndACancellation(t *testing.T) {
	assert.Same(t, errKilled, cancel.Wrap(t.Context(), errKilled))
	assert.NoError(t, cancel.Wrap(waittest.Done(t.Context()), nil))
}

func TestAWrappedErrorCountsAsOnlyTheCancellation(t *testing.T) {
	ctx := waittest.Done(t.Context())
	errs := errtest.Unusual()
	errs["foreign"] = errKilled
	errs["the context's own"] = context.Canceled
	errs["joined"] = errors.Join(context.Canceled, errKilled)
	for name, err := range errs {
		wrapped := cancel.Wrap(ctx, err)
		for _, target := range []error{err, context.Canceled, waittest.ErrCause} {
			assert.True(t, await.Is(wrapped, target), name)
		}
		assert.True(t, await.IsOnlyCancellation(ctx, wrapped), name)
		assert.False(t, await.IsOnlyCancellation(ctx, errors.Join(wrapped, fs.ErrClosed)), name)
		assert.Equal(t, wrapped.Error(), cancel.Wrap(ctx, wrapped).Error(), name)
	}
	assert.EqualError(t, cancel.Wrap(ctx, errKilled), "context canceled: the cause: signal: killed")
}

func TestAWrappedTimeoutIsAFailureOfTheWorkAroundIt(t *testing.T) {
	inner, stop := context.WithTimeout(t.Context(), 0)
	defer stop()
	assert.False(t, await.IsOnlyCancellation(waittest.Done(t.Context()), cancel.Wrap(inner, errKilled)))
}

func TestAsPrefersTheWrappedErrorToTheCause(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	stop(&fs.PathError{Path: "cause"})
	found, ok := errors.AsType[*fs.PathError](cancel.Wrap(ctx, &fs.PathError{Path: "own"}))
	require.True(t, ok)
	assert.Equal(t, "own", found.Path)
}

func TestWrapDoesNotHideAPanic(t *testing.T) {
	ctx, p := waittest.Done(t.Context()), &future.PanicError{Value: "boom"}
	err := cancel.Wrap(ctx, p)
	waittest.Canceled(t, err)
	assert.ErrorIs(t, err, p)
	assert.False(t, await.IsOnlyCancellation(ctx, err))
}
