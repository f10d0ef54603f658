//go:build race

package testutil_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/testutil"
)

func TestADataRaceIsReportedWithItsPoint(t *testing.T) {
	site := siteBelow(7)
	out := failsInChild(t, func() {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			result, done := 0, make(chan struct{})
			go func() { time.Sleep(time.Second); result = 1; close(done) }()
			select {
			case <-done:
			case <-ctx.Done():
				result = -1
			}
			t.Log(result)
		})
	})
	assert.Contains(t, out, "canceled before "+site)
	assert.Contains(t, out, "found a data race")
}
