// Package gotool checks that this binary can work with the user's go command.
//
// Belay parses and type-checks code with the go/parser and go/types that it was
// built with. They cannot read the standard library or the export data of a
// later release of Go, and they fail in ways that do not name the cause.
package gotool

import (
	"cmp"
	"context"
	"fmt"
	"go/version"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
)

// Check returns an error if this binary cannot analyze code for the go command
// that runs in dir, or in the current directory if dir is "". That command may
// have been selected by GOTOOLCHAIN, go.work or go.mod. The error tells the user
// what to do.
func Check(ctx context.Context, dir string) error {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "go", "env", "GOVERSION")
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("cannot run the go command: %s", cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return CheckVersion(string(out))
}

// CheckVersion is like [Check], for a go command whose GOVERSION is known. It
// returns nil if goVersion names no release.
func CheckVersion(goVersion string) error { return compare(runtime.Version(), goVersion) }

// release matches the release in a version such as "go1.27.3 X:jsonv2",
// "go1.27rc1" or "go1.28-devel_1a2b3c".
var release = regexp.MustCompile(`go1\.\d+(\.\d+|rc\d+)?`)

func compare(builtWith, inUse string) error {
	builtWith, inUse = release.FindString(builtWith), release.FindString(inUse)
	if builtWith == "" || version.Compare(version.Lang(builtWith), version.Lang(inUse)) >= 0 {
		return nil
	}
	return fmt.Errorf("this belay was built with %s, which cannot read code for %s, the go command in use\n"+
		`Run it as "go tool belay", or rebuild it: GOTOOLCHAIN=%[2]s go install github.com/belay/belay/cmd/belay`, builtWith, inUse)
}
