package inject

import (
	"context"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// watchChildren returns a function that waits for the two child processes of
// TestForksAndHangs to start, and one that asserts that nothing is left of them.
func watchChildren(t *testing.T) (started, assertGone func()) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { l.Close() })
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Setenv("REPORT_TO", l.Addr().String())
	var conns []net.Conn
	started = func() {
		assert.NoError(t, l.(*net.TCPListener).SetDeadline(time.Now().Add(5*time.Minute)))
		for len(conns) < 2 {
			conn, err := l.Accept()
			if !assert.NoError(t, err) {
				return
			}
			conns = append(conns, conn)
		}
	}
	return started, func() {
		started()
		for _, conn := range conns {
			require.NoError(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
			_, err := conn.Read(make([]byte, 1))
			assert.ErrorIs(t, err, io.EOF, "the child is still running")
			conn.Close()
		}
		left, err := os.ReadDir(tmp)
		require.NoError(t, err)
		assert.Empty(t, left)
	}
}

func TestUnusableTestsAreBoundedAndSkippedByName(t *testing.T) {
	m := newModule(t, "unruly")
	_, assertGone := watchChildren(t)
	out, _ := m.inject(report.ExitFindings, "-timeout=4s")
	m.assertFindings(out)
	assert.Contains(t, out, "unruly.TestFails: it fails without a cancel: no database\n")
	assert.Contains(t, out, "unruly.TestExits: the process exited during the test\n")
	assert.Contains(t, out, "unruly.TestFloods, unruly.TestForksAndHangs: it ran for longer than -timeout\n")
	assertGone()
}

func TestAnInterruptSummarizesAndLeavesNothing(t *testing.T) {
	m := newModule(t, "unruly")
	started, assertGone := watchChildren(t)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		started()
		interrupt()
	}()
	// With one worker, TestFirst's fault is confirmed before the next test starts.
	out, errs := m.injectWith(ctx, report.ExitTrouble, "-workers=1", "-run=First|Forks")
	m.assertFindings(out)
	assert.Contains(t, errs, "context canceled")
	assertGone()
}
