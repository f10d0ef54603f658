package gotest

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
)

const commandPackage = "github.com/belay/belay/cmd/belay"

// builtByGo matches the places where "go run" and "go tool" keep an executable:
// the build cache, and a work directory. It will not stay in either.
var builtByGo = regexp.MustCompile(`/([0-9a-f]{64}-d|go-build\d+/b\d+/exe)/[^/]+$`)

// Self returns the words of a command that starts this program again, from
// anywhere in the module.
func (inv *Invocation) Self(ctx context.Context) []string {
	name := os.Args[0]
	if filepath.Base(name) == name {
		return []string{name} // found on the PATH
	}
	if !builtByGo.MatchString(filepath.ToSlash(name)) {
		return []string{new(Invocation).Path(name)}
	}
	// After an error there are no tools, and go run is the better guess.
	tools, _ := inv.Output(ctx, "list", "-e", "-find", "tool")
	if slices.Contains(strings.Fields(string(tools)), commandPackage) {
		return []string{"go", "tool", "belay"}
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Sum != "" {
		return []string{"go", "run", commandPackage + "@" + info.Main.Version} // it was downloaded
	}
	return []string{"go", "run", commandPackage}
}
