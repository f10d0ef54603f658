package main

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

var showBug = flag.Bool("bug", false, "run Explore on the Dial that has the bug, and so fail")

func TestMain(m *testing.M) { testutil.Main(m) } // goleak

// This ordinary test tries a success and a timeout, and finds no leaked goroutine.
func TestDialPassesAnOrdinaryTest(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		driver := Driver{Connect: func() (Conn, error) { time.Sleep(time.Second); return 1, nil }}
		conn, err := driver.Dial(ctx)
		require.NoError(t, err)
		assert.Equal(t, Conn(1), conn)

		ctx, stop := context.WithTimeout(ctx, time.Millisecond)
		defer stop()
		_, err = driver.Dial(ctx)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

// dialScenario returns a scenario that checks that each connection which is made
// is also closed, wherever the cancel comes.
func dialScenario(dial func(Driver, context.Context) (Conn, error)) testutil.Scenario {
	return func(t testing.TB, ctx context.Context) {
		conns := testutil.NewLedger[Conn](t)
		driver := Driver{
			Connect:    func() (Conn, error) { time.Sleep(time.Second); return conns.Open(1), nil },
			Disconnect: conns.Close,
		}
		if conn, err := dial(driver, ctx); err == nil {
			driver.Disconnect(conn)
		}
	}
}

func TestDial(t *testing.T) {
	if !*showBug && os.Getenv("BELAY_POINT") == "" {
		t.Skip("this test fails; run it with -bug")
	}
	testutil.Explore(t, dialScenario(Driver.Dial))
}

func TestDialSafely(t *testing.T) {
	testutil.Explore(t, dialScenario(Driver.DialSafely))
}

func TestTheExplorerCatchesTheBug(t *testing.T) {
	report := testutil.Survey(t, dialScenario(Driver.Dial))
	require.Len(t, report.Failures, 2)
	assert.Regexp(t, `^dial.go:\d+#1,before$`, report.Failures[0].Point)
	assert.Contains(t, report.Failures[0].Message, "never closed")
}

func TestTheProgramCountsWhatIsLeftOpen(t *testing.T) {
	testutil.Run(t, func(t testing.TB, _ context.Context) {
		assert.EqualValues(t, 100, leftOpen(Driver.Dial))
		assert.Zero(t, leftOpen(Driver.DialSafely))
	})
}
