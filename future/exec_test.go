//go:build unix

package future_test

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
)

func TestClosingAScopeWhoseTaskRunsACommandIsCleanWithWrap(t *testing.T) {
	closeDuringCommand := func(report func(context.Context, error) error) error {
		s := future.NewScope(t.Context())
		defer s.Close()
		started := make(chan error)
		s.Go(func(ctx context.Context) error {
			cmd := exec.CommandContext(ctx, "sleep", "600")
			started <- cmd.Start()
			return report(ctx, cmd.Wait())
		})
		require.NoError(t, <-started)
		return s.Close()
	}
	assert.NoError(t, closeDuringCommand(cancel.Wrap))
	assert.EqualError(t, closeDuringCommand(func(_ context.Context, err error) error { return err }), "signal: killed")
}
