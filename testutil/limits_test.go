package testutil_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/testutil"
)

func TestOnlyTheEndOfALongLogIsKept(t *testing.T) {
	message := failureMessage(t, func(t testing.TB, _ context.Context) {
		for range 300 {
			t.Log(strings.Repeat("x", 1000))
		}
		t.Error("the end")
	})
	assert.Less(t, len(message), 70<<10)
	assert.True(t, strings.HasSuffix(message, "the end"))
}

func TestAnExplorationEndsAfterAHundredLeaks(t *testing.T) {
	out := passesInChild(t, func() { // in a child, since the leaks would slow every later dump
		report := testutil.Survey(t, func(_ testing.TB, ctx context.Context) {
			for range 150 {
				if cancel.Check(ctx) != nil {
					go blockForever()
					return
				}
			}
		})
		assert.Len(t, report.Failures, 100)
	})
	assert.Contains(t, out, "too many runs left goroutines behind")
}
