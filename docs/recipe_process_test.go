//go:build unix

package docs_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func runProcess(ctx context.Context, stdout io.Writer, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout = stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second // in case a process has left the group and holds the output open
	return cancel.Wrap(ctx, cmd.Run())
}

func TestClosingAScopeKillsAChildsChildrenAndIsNoFailure(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))

	s := future.NewScope(t.Context())
	defer s.Close()
	s.Go(func(ctx context.Context) error {
		defer w.Close()
		return runProcess(ctx, w, "sh", "-c", "sleep 120 & echo started; wait")
	})
	output := bufio.NewReader(r)
	_, err = output.ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, s.Close())
	_, err = output.ReadByte()
	assert.Equal(t, io.EOF, err, "sleep holds the pipe open for as long as it runs")
}

func TestAChildThatFailsByItselfIsAFailure(t *testing.T) {
	assert.EqualError(t, runProcess(t.Context(), io.Discard, "sh", "-c", "exit 3"), "exit status 3")
}
