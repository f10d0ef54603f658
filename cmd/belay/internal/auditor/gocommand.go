package auditor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"go/version"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// goEnv holds the settings of the go command that an audit depends on.
type goEnv struct{ GOFLAGS, GOMODCACHE, GOVERSION string }

func readGoEnv(ctx context.Context) (goEnv, error) {
	var env goEnv
	_, err := runGo(ctx, &options{patterns: []string{"GOFLAGS", "GOMODCACHE", "GOVERSION"}}, []string{"env", "-json"}, func(e goEnv) { env = e })
	return env, err
}

// checkAge returns an error if the go command is too old to run an audit.
// Before Go 1.26, go vet did not cache the output of its tool.
func (e goEnv) checkAge() error {
	inUse, _, _ := strings.Cut(e.GOVERSION, " ")
	if version.IsValid(inUse) && version.Compare(inUse, "go1.26") < 0 {
		return fmt.Errorf("the go command in use is %s, and an audit needs 1.26 or later; upgrade it, or set GOTOOLCHAIN=go1.26.0", inUse)
	}
	return nil
}

// runGo runs the go command on the user's packages and calls each with every
// JSON value that it prints. It returns what the command wrote to stderr.
func runGo[T any](ctx context.Context, opts *options, args []string, each func(T)) (string, error) {
	if opts.tags != "" {
		args = append(args, "-tags="+opts.tags)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", slices.Concat(args, []string{"--"}, opts.patterns)...)
	cmd.Stderr = &stderr
	// An interrupt, unlike a kill, lets the go command remove its work directory.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("cannot run the go command: %w", err)
	}
	decodeErr := decodeEach(stdout, each)
	_, _ = io.Copy(io.Discard, stdout) // so that the command does not block; Wait reports any failure
	if err := cmd.Wait(); err != nil {
		cause := strings.TrimSpace(stderr.String())
		if cause == "" {
			cause = fmt.Sprintf("go %s: %v", args[0], err)
		}
		return "", fmt.Errorf("cannot analyze the packages:\n%s", cause)
	}
	if decodeErr != nil {
		return "", fmt.Errorf("reading the output of go %s: %w", args[0], decodeErr)
	}
	return stderr.String(), nil
}

func decodeEach[T any](r io.Reader, each func(T)) error {
	for dec := json.NewDecoder(r); ; {
		var v T
		if err := dec.Decode(&v); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		each(v)
	}
}
