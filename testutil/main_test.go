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

// failing runs the calling test again in a child process, where it calls fn. It
// returns what the child printed, and requires it to have failed.
func failing(t *testing.T, fn func(), env ...string) string {
	t.Helper()
	out, err := inChild(t, fn, env...)
	require.Error(t, err, out)
	return out
}

func passing(t *testing.T, fn func(), env ...string) string {
	t.Helper()
	out, err := inChild(t, fn, env...)
	require.NoError(t, err, out)
	return out
}

func inChild(t *testing.T, fn func(), env ...string) (string, error) {
	t.Helper()
	if os.Getenv(childVariable) != "" {
		fn()
		t.SkipNow() // the rest is for the parent; a failure stands
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0"), env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// line returns the file:line that is so many lines below its caller.
func line(below int) string {
	_, file, n, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", filepath.Base(file), n+below)
}

// nap is a wait in plain Go.
func nap(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func points(report testutil.Report) (list []string) {
	for _, f := range report.Failures {
		list = append(list, f.Point)
	}
	return list
}

func kinds(report testutil.Report) (list []string) {
	for _, f := range report.Failures {
		list = append(list, f.Kind)
	}
	return list
}

// noticeCancel fails just the runs that were canceled, so that a report lists them.
func noticeCancel(t testing.TB, ctx context.Context) {
	if context.Cause(ctx) != nil {
		t.Fail()
	}
}
