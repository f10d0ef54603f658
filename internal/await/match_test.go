package await_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/await/errtest"
)

func TestIsFindsAnyErrorInATree(t *testing.T) {
	for name, err := range errtest.Unusual() {
		assert.True(t, await.Is(err, err), name)
		assert.True(t, await.Is(errors.Join(io.EOF, fmt.Errorf("step: %w", err)), err), name)
		assert.False(t, await.Is(err, io.EOF) || await.Is(io.EOF, err) || await.Is(err, nil) || await.Is(nil, err), name)
		for _, other := range errtest.Unusual() {
			assert.NotPanics(t, func() { await.Is(err, other) }, name)
		}
	}
	assert.True(t, await.Is(nil, nil))
	assert.False(t, await.Is(errors.New("same text"), errors.New("same text")))
}

type convertibleError struct{ error }

func (e convertibleError) As(target any) bool { return errors.As(e.error, target) }

func TestAsTypeLooksPastAnyError(t *testing.T) {
	want := uncomparable{"wanted"}
	for name, err := range errtest.Unusual() {
		_, ok := await.AsType[uncomparable](err)
		assert.False(t, ok, name)
		for _, holder := range []error{want, convertibleError{want}} {
			got, ok := await.AsType[uncomparable](errors.Join(err, holder))
			assert.True(t, ok, name)
			assert.Equal(t, want, got, name)
		}
	}
	assert.NoError(t, await.Unwrap((*fs.PathError)(nil)))
}

func TestAnyErrorCanBeACause(t *testing.T) {
	for name, cause := range errtest.Unusual() {
		ctx := canceledWith(cause)
		for _, err := range []error{await.Err(ctx), await.AddCause(ctx, cause), await.AddCause(ctx, await.Err(ctx))} {
			assert.ErrorIs(t, err, context.Canceled, name)
			assert.True(t, await.Is(err, cause), name)
			assert.True(t, await.IsOnlyCancellation(ctx, err), name)
			assert.Equal(t, fmt.Sprint("context canceled: ", cause), err.Error(), name)
		}
		assert.False(t, await.IsOnlyCancellation(canceledWith(nil), cause), name)
	}
}

type panickingError struct{ error }

func (panickingError) Is(error) bool { panic("on purpose") }

func TestAnExplicitPanicInAnIsMethodIsNotHidden(t *testing.T) {
	assert.PanicsWithValue(t, "on purpose", func() { await.Is(panickingError{}, io.EOF) })
}
