package await_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/waittest"
)

func canceledWith(cause error) context.Context {
	ctx, stop := context.WithCancelCause(context.Background())
	stop(cause)
	return ctx
}

func TestErrMatchesTheErrorAndTheCause(t *testing.T) {
	assert.NoError(t, await.Err(t.Context()))
	assert.Same(t, context.Canceled, await.Err(canceledWith(nil)))

	err := await.Err(waittest.Done(t.Context()))
	waittest.Canceled(t, err)
	assert.EqualError(t, err, "context canceled: the cause")

	wrapping := fmt.Errorf("leaving: %w", context.Canceled)
	assert.Same(t, wrapping, await.Err(canceledWith(wrapping)))
}

func TestACancelCausedByEOFIsNotTheEndOfAStream(t *testing.T) {
	err := await.Err(canceledWith(io.EOF))
	assert.ErrorIs(t, err, io.EOF)
	assert.NotSame(t, io.EOF, err)
}

type uncomparable []string

func (uncomparable) Error() string { return "uncomparable" }

func TestACauseNeedNotBeComparable(t *testing.T) {
	ctx := canceledWith(uncomparable{})
	err := await.AddCause(ctx, await.Err(ctx))
	assert.ErrorIs(t, err, context.Canceled)
	assert.ErrorAs(t, err, new(uncomparable))
	assert.EqualError(t, err, "context canceled: uncomparable")
	assert.True(t, await.IsOnlyCancellation(ctx, uncomparable{}))
}

func TestAddCauseAddsOnlyWhatIsMissing(t *testing.T) {
	ctx := waittest.Done(t.Context())
	for _, err := range []error{context.Canceled, waittest.ErrCause, fmt.Errorf("dial: %w", context.Canceled)} {
		completed := await.AddCause(ctx, err)
		waittest.Canceled(t, completed)
		assert.ErrorIs(t, completed, err)
	}
	whole, other := await.Err(ctx), errors.New("other")
	assert.Same(t, whole, await.AddCause(ctx, whole))
	assert.Same(t, other, await.AddCause(ctx, other))
	assert.NoError(t, await.AddCause(ctx, nil))
	assert.Same(t, context.Canceled, await.AddCause(t.Context(), context.Canceled))
}

func TestIsOnlyCancellationRejectsAnErrorThatSaysMore(t *testing.T) {
	cause := errors.Join(errors.New("a"), uncomparable{"b"})
	ctx, other := canceledWith(cause), errors.New("other")
	joined := errors.Join(context.Canceled, other)
	for _, err := range []error{
		context.Canceled,
		cause,
		await.Err(ctx),
		await.Err(canceledWith(other)), // as from a child with a cause of its own
		fmt.Errorf("dial: %w", await.Err(ctx)),
		errors.Join(context.Canceled, await.Err(ctx)),
	} {
		assert.True(t, await.IsOnlyCancellation(ctx, err), "%v", err)
		assert.False(t, await.IsOnlyCancellation(t.Context(), err), "%v", err)
	}
	for _, err := range []error{
		nil,
		other,
		context.DeadlineExceeded,
		joined,
		await.AddCause(ctx, joined),
		fmt.Errorf("closing: %w", joined),
		&future.PanicError{Value: context.Canceled},
		struct{ *future.PanicError }{&future.PanicError{Value: context.Canceled}},
		await.AddCause(ctx, &future.PanicError{Value: context.Canceled}),
	} {
		assert.False(t, await.IsOnlyCancellation(ctx, err), "%v", err)
	}
}

// A traceError has the same fields as a future.PanicError, but is not a panic.
type traceError struct {
	Value any
	Stack []byte
}

func (e *traceError) Error() string { return "traced" }
func (e *traceError) Unwrap() error { return e.Value.(error) }

func TestAnErrorWithTheFieldsOfAPanicErrorIsNotAPanic(t *testing.T) {
	assert.True(t, await.IsOnlyCancellation(canceledWith(nil), &traceError{Value: context.Canceled}))
}
