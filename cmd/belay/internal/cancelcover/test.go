// Package cancelcover is the command "belay test".
//
// It finds the await points in the user's packages, rewrites copies of their
// files so that the explorer hears of each, and runs go test with those copies
// as an overlay. The explorer leaves a record of the points that met a canceled
// context, and the difference is the report. The explorer's half of that
// agreement is in testutil/coverage.go.
package cancelcover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const usage = `Usage: belay test [go test flags] [packages]

Test runs go test so that testutil.Explore also cancels at each Done and Err on
any context in your module, and at each call that hands a context to code outside
it. It changes no file. Flags, output and exit status are those of go test: see
"go help testflag".

It then prints the cancellation coverage: for each package, how many await points
were canceled under Explore, Survey or Resumes, and, if the tests passed, where
the others are. With -json that goes to standard error.

These flags differ from those of go test:

  -coverprofile file
        write the cancellation coverage to file, for "go tool cover -html=file"
  -cover, -covermode, -coverpkg
        ignored: Go cannot measure statement coverage of rewritten files
`

// exitTrouble is the status when the command itself could not do its work.
const exitTrouble = 2

// Test runs the command with the arguments after "test", and returns its exit status.
func Test(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	status, err := test(ctx, args, stdout, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "belay test:", err)
		if status == 0 {
			return exitTrouble
		}
	}
	return status
}

func test(ctx context.Context, args []string, stdout, stderr io.Writer) (status int, err error) {
	inv := parseArgs(args)
	if inv.help {
		fmt.Fprint(stderr, usage)
		return 0, nil
	}
	goTest := func(args []string, env ...string) (int, error) {
		cmd := inv.command(ctx, "test", args...)
		cmd.Stdout, cmd.Stderr, cmd.Env = stdout, stderr, append(cmd.Env, env...)
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return max(exit.ExitCode(), 1), nil
		}
		return 0, err
	}

	prog, err := load(ctx, inv)
	if _, refused := errors.AsType[*goError](err); refused && ctx.Err() == nil {
		// go test has its own words, and its own status, for what is wrong.
		if status, _ := goTest(args[inv.start:]); status != 0 {
			return status, nil
		}
	}
	if err != nil {
		return 0, err
	}

	work, err := os.MkdirTemp("", "belay-test-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(work)
	overlay, err := prog.writeOverlay(work)
	if err != nil {
		return 0, err
	}
	records := filepath.Join(work, "records")
	if err := os.Mkdir(records, 0o700); err != nil {
		return 0, err
	}

	if inv.wantsStatements() {
		fmt.Fprintln(stderr, "belay test: ignoring -cover, -covermode and -coverpkg; for statement coverage, run go test")
	}
	status, err = goTest(slices.Concat([]string{"-overlay=" + overlay}, inv.test),
		coverageVariable+"="+records, commandVariable+"="+strings.Join(inv.self(ctx), "\n"))
	if err != nil || ctx.Err() != nil || !inv.runsTests() || status == exitTrouble {
		return status, err
	}
	if err := prog.readRecords(records); err != nil {
		return status, err
	}
	if inv.isSet("json") {
		stdout = stderr
	}
	prog.report(stdout, inv.path("."), status != 0)
	if name := inv.profilePath(); name != "" {
		err = os.WriteFile(name, prog.profile(), 0o666)
	}
	return status, err
}

// command returns a run of the go command, which an end of ctx interrupts.
func (inv *invocation) command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	if inv.dir != "" {
		args = slices.Concat([]string{"-C", inv.dir}, args)
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{verb}, args)...)
	cmd.Env = append(cmd.Environ(), inv.env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// A goError is the go command's refusal.
type goError struct{ verb, stderr string }

func (e *goError) Error() string { return "go " + e.verb + ": " + e.stderr }

func (inv *invocation) output(ctx context.Context, verb string, args ...string) ([]byte, error) {
	out, err := inv.command(ctx, verb, args...).Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, &goError{verb, string(exit.Stderr)}
	}
	return out, err
}
