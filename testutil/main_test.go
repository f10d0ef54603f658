package testutil_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

const childVariable = "TESTUTIL_CHILD"

// failsInChild runs the calling test again in a child process, where it calls fn.
// It requires the child to fail, and returns what the child printed.
func failsInChild(t *testing.T, fn func(), env ...string) string {
	t.Helper()
	out, err := runInChild(t, fn, env...)
	require.Error(t, err, out)
	return out
}

// passesInChild is like failsInChild, but requires the child to pass.
func passesInChild(t *testing.T, fn func(), env ...string) string {
	t.Helper()
	out, err := runInChild(t, fn, env...)
	require.NoError(t, err, out)
	return out
}

func runInChild(t *testing.T, fn func(), env ...string) (string, error) {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		fn()
		t.SkipNow() // only the parent runs the rest; a test that has failed stays failed
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0"), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// siteBelow returns the file:line that is the given number of lines below the call.
func siteBelow(lines int) string {
	_, file, n, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), n+lines)
}

// sleepInPlainGo is like cancel.Sleep, but does not use Belay.
func sleepInPlainGo(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func failedPoints(report testutil.Report) (list []string) {
	for _, f := range report.Failures {
		list = append(list, f.Point)
	}
	return list
}

func failureKinds(report testutil.Report) (list []string) {
	for _, f := range report.Failures {
		list = append(list, f.Kind)
	}
	return list
}

// failIfCanceled fails the runs that were canceled, so that the report lists them.
func failIfCanceled(t testing.TB, ctx context.Context) {
	if context.Cause(ctx) != nil {
		t.Fail()
	}
}

// failureMessage runs fn once, and returns the message with which it fails, or "".
func failureMessage(t *testing.T, fn testutil.Scenario) string {
	t.Helper()
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		fn(t, t.Context())
		testutil.Point(ctx)
	}, testutil.MaxRuns(1))
	if len(report.Failures) == 0 {
		return ""
	}
	return report.Failures[0].Message
}
