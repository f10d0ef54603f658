// Package cancelcover is the command "belay test".
//
// It marks the await points in the user's packages so that the explorer hears of
// each, and runs go test on the marked code. The explorer leaves a record of the
// points that met a canceled context, and the report lists the others. The code
// that writes those records is in package testutil.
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

	"github.com/belay/belay/cmd/belay/internal/gotest"
	"github.com/belay/belay/cmd/belay/internal/instrument"
	"github.com/belay/belay/cmd/belay/internal/report"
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

// commandVariable gives the explorer the words, one to a line, that stand for
// "belay" in a replay command.
const commandVariable = "BELAY_COMMAND"

// Test runs the command with the arguments after "test", and returns its exit status.
func Test(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	status, err := test(ctx, args, stdout, stderr)
	if err != nil {
		fmt.Fprintln(stderr, "belay test:", err)
		if status == 0 {
			return report.ExitTrouble
		}
	}
	return status
}

func test(ctx context.Context, args []string, stdout, stderr io.Writer) (status int, err error) {
	inv, err := gotest.Parse(args, nil)
	if err != nil {
		return 0, err
	}
	if inv.Help {
		fmt.Fprint(stderr, usage)
		return 0, nil
	}
	goTest := func(args []string, env ...string) (int, error) {
		cmd := inv.Command(ctx, "test", args...)
		cmd.Stdout, cmd.Stderr, cmd.Env = stdout, stderr, append(cmd.Env, env...)
		err := cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return max(exit.ExitCode(), 1), nil
		}
		return 0, err
	}

	prog, err := load(ctx, inv)
	if _, refused := errors.AsType[*gotest.Error](err); refused && ctx.Err() == nil {
		// go test has its own words, and its own status, for what is wrong.
		if status, _ := goTest(inv.AfterDir); status != 0 {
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
	prog.MarkSites(instrument.Options{Race: inv.IsTrue("race")})
	overlay, err := prog.WriteOverlay(work)
	if err != nil {
		return 0, err
	}
	records := filepath.Join(work, "records")
	if err := os.Mkdir(records, 0o700); err != nil {
		return 0, err
	}

	if inv.IsTrue("cover") || inv.Value("covermode") != "" || inv.Value("coverpkg") != "" {
		fmt.Fprintln(stderr, "belay test: ignoring -cover, -covermode and -coverpkg; for statement coverage, run go test")
	}
	status, err = goTest(slices.Concat([]string{"-overlay=" + overlay}, inv.TestArgs),
		coverageVariable+"="+records, commandVariable+"="+strings.Join(inv.Self(ctx), "\n"))
	ranTests := !inv.IsTrue("c") && !inv.IsTrue("n") && inv.Value("list") == ""
	if err != nil || ctx.Err() != nil || !ranTests || status == report.ExitTrouble {
		return status, err
	}
	cov, err := readCoverage(prog, records)
	if err != nil {
		return status, err
	}
	if inv.IsTrue("json") {
		stdout = stderr
	}
	cov.print(stdout, inv.Path("."), status != 0)
	if name := profilePath(inv); name != "" {
		err = os.WriteFile(name, cov.profile(), 0o666)
	}
	return status, err
}

// profilePath returns where the profile goes, or "" if none is wanted.
func profilePath(inv *gotest.Invocation) string {
	name := inv.Value("coverprofile")
	if name == "" || filepath.IsAbs(name) {
		return name
	}
	return inv.Path(filepath.Join(inv.Value("outputdir"), name))
}

func load(ctx context.Context, inv *gotest.Invocation) (*instrument.Program, error) {
	if _, err := inv.ReadEnvironment(ctx); err != nil {
		return nil, err
	}
	return instrument.Load(ctx, inv)
}
