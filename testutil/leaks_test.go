package testutil_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func blockForever() { select {} }

func leakInABubble(t *testing.T) {
	report := testutil.Survey(t, func(testing.TB, context.Context) { go blockForever() })
	require.Equal(t, []string{"leak"}, failureKinds(report))
}

func TestMainFailsOnALeak(t *testing.T) {
	out := failsInChild(t, func() { go blockForever() })
	assert.Contains(t, out, "blockForever")
}

func TestMainIgnoresAReportedLeak(t *testing.T) {
	out := passesInChild(t, func() { leakInABubble(t) })
	assert.NotContains(t, out, "blockForever")
}

func TestMainSeesANewLeakThatLooksLikeAReportedOne(t *testing.T) {
	out := failsInChild(t, func() {
		leakInABubble(t)
		go blockForever()
	})
	assert.Contains(t, out, "blockForever")
}

// An errorCatcher keeps an error from failing the test.
type errorCatcher struct{ testing.TB }

func (c errorCatcher) Errorf(format string, args ...any) { c.Logf("caught "+format, args...) }

func TestNoLeaksReportsAGrandchildAndMainDoesNotAgain(t *testing.T) {
	out := passesInChild(t, func() {
		testutil.NoLeaks(errorCatcher{t})
		go func() { go blockForever() }()
	})
	assert.Contains(t, out, "caught leak")
	assert.Regexp(t, `leaks_test.go:\d+: testutil_test.blockForever`, out)
}

func TestNoLeaksIgnoresAnotherTestsGoroutine(t *testing.T) {
	start, started, release := make(chan int), make(chan int), make(chan int)
	defer close(release)
	go func() {
		<-start
		go func() {
			close(started)
			<-release
		}()
	}()
	assert.True(t, t.Run("without a leak", func(t *testing.T) {
		testutil.NoLeaks(t)
		close(start)
		<-started
	}))
}

func TestNoLeaksWaitsForCleanupsAndSlowExits(t *testing.T) {
	testutil.NoLeaks(t)
	server := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	resp, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	go time.Sleep(20 * time.Millisecond)

	_, stop := signal.NotifyContext(t.Context(), os.Interrupt)
	stop()
	leakInABubble(t)
}
