package gotest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/cmd/belay/internal/gotool"
)

// Command returns a run of the go command, which is interrupted when ctx is done.
func (inv *Invocation) Command(ctx context.Context, verb string, args ...string) *exec.Cmd {
	if inv.Dir != "" {
		args = slices.Concat([]string{"-C", inv.Dir}, args)
	}
	cmd := exec.CommandContext(ctx, "go", slices.Concat([]string{verb}, args)...)
	cmd.Env = append(cmd.Environ(), inv.Env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// An Error is a failure that the go command reported.
type Error struct{ verb, stderr string }

func (e *Error) Error() string { return "go " + e.verb + ": " + strings.TrimSpace(e.stderr) }

// Output runs the go command and returns its standard output. If the command
// fails, the error is an [*Error].
func (inv *Invocation) Output(ctx context.Context, verb string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := inv.Command(ctx, verb, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if _, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, &Error{verb, stderr.String()}
	}
	return out, err
}

// An Environment holds values from "go env".
type Environment struct{ GOEXPERIMENT, GOFLAGS, GOROOT, GOVERSION string }

// ReadEnvironment returns the go command's environment, and has inv inherit its
// GOFLAGS. It returns an error if that command is too new for this binary.
func (inv *Invocation) ReadEnvironment(ctx context.Context) (Environment, error) {
	var env Environment
	out, err := inv.Output(ctx, "env", "-json", "GOEXPERIMENT", "GOFLAGS", "GOROOT", "GOVERSION")
	if err != nil {
		return env, err
	}
	if err := json.Unmarshal(out, &env); err != nil {
		return env, fmt.Errorf("reading the output of go env: %w", err)
	}
	inv.Inherit(env.GOFLAGS)
	return env, gotool.CheckVersion(env.GOVERSION)
}
