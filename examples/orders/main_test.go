package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/belay/belay/testutil"
)

// runMain is set in the environment of a test binary that should act as the program.
const runMain = "ORDERS_TEST_RUN_MAIN"

// The PostgreSQL server that the tests share, or the reason why there is none.
var (
	postgresURL string
	postgresErr error
)

var errNoPostgres = errors.New("the tests need PostgreSQL; install the package postgresql from Debian or conda-forge")

func TestMain(m *testing.M) {
	if os.Getenv(runMain) != "" {
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin) // returns if the test that started us has died
			os.Exit(3)
		}()
		main()
	}

	var stop func()
	postgresURL, stop, postgresErr = startPostgres()
	testutil.Main(m, goleak.Cleanup(func(status int) {
		stop()
		os.Exit(status)
	}))
}

// startPostgres starts a server that lasts until the script's input is closed. So it is
// also removed if the tests crash.
func startPostgres() (url string, stop func(), err error) {
	if runtime.GOOS == "windows" {
		return "", func() {}, fmt.Errorf("with-postgres does not run on Windows: %w", errNoPostgres)
	}
	cmd := exec.Command("bash", "with-postgres", "sh", "-c", `echo "$DATABASE_URL" && cat`)
	cmd.Stderr = os.Stderr
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return "", func() {}, err
	}

	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		err = fmt.Errorf("with-postgres: %w", cmd.Wait())
		if cmd.ProcessState.ExitCode() == 69 {
			err = errNoPostgres
		}
		return "", func() {}, err
	}
	return strings.TrimSpace(line), func() {
		_ = stdin.Close()
		_ = cmd.Wait() // the script prints its own errors
	}, nil
}

// needPostgres skips the test if PostgreSQL is not installed, except in CI.
func needPostgres(t testing.TB) {
	t.Helper()
	if errors.Is(postgresErr, errNoPostgres) && os.Getenv("CI") != "true" {
		t.Skip(postgresErr)
	}
	if postgresErr != nil {
		t.Fatal(postgresErr)
	}
}
