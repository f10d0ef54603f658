package stream_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/stream"
)

func TestFilterLeavesARejectedValueToKeep(t *testing.T) {
	var seen, discarded []int
	s := stream.Filter(streamOf(1, 2, 3, 4, 5).OnDiscard(appendTo(&discarded)), func(v int) bool {
		seen = append(seen, v)
		return v%2 == 0
	})
	assert.Equal(t, []any{2, 4, io.EOF}, remaining(t.Context(), s))
	assert.NoError(t, s.Close())
	assert.Equal(t, []int{1, 2, 3, 4, 5}, seen)
	assert.Empty(t, discarded)
}

func TestFilterThatRejectsEverythingCanStillBeLeft(t *testing.T) {
	for name, after := range identityOperators {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			src, _ := countingStream()
			s := after(t.Context(), stream.Filter(src, func(v int) bool {
				if v == 5000 {
					stop()
				}
				return false
			}))
			requirePending(t, s)
			_, err := s.Next(ctx)
			assert.Same(t, context.Canceled, err)
			assert.NoError(t, s.Close())
		})
	}
}
