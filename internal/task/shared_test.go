package task_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/internal/waittest"
)

type (
	plainKey  struct{}
	callerKey struct{}
)

func (callerKey) CallerOnly() {}

func TestASharedContextHasOnlyTheCallersOrdinaryValues(t *testing.T) {
	var shared task.SharedContext
	shared.Init(waittest.Done(context.WithValue(context.WithValue(t.Context(), plainKey{}, 1), callerKey{}, 2)))
	assert.Equal(t, 1, shared.Value(plainKey{}))
	assert.Nil(t, shared.Value(callerKey{}))
	assert.NoError(t, context.Cause(&shared))

	child := newContext(&shared)
	assert.NoError(t, child.Err())
	child.Abort(nil)
	assert.Same(t, context.Canceled, context.Cause(child))
}
