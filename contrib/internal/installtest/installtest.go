// Package installtest checks that a module under contrib can be used from outside the
// repository, with the commands that docs/integrations.md gives.
package installtest

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const belay = "github.com/belay/belay"

// Run copies the program in testdata/user to a new module, adds contrib/name to that
// from a clone and from a git URL, and checks that the program prints want. It must be
// called in the directory of contrib/name.
//
// Belay comes from a new repository that holds the working tree. Other modules come from
// the user's module cache. They are unpacked into a temporary one, which keeps that
// repository's commit out of the user's.
func Run(t *testing.T, name, want string) {
	if testing.Short() {
		t.Skip("builds a program and its dependencies")
	}
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	run(t, ".", nil, "go", "mod", "tidy", "-diff") // puts all that tidy needs in the cache
	cache := strings.TrimSpace(run(t, ".", nil, "go", "env", "GOMODCACHE"))
	env := []string{
		"GOPROXY=" + fileURL(filepath.Join(cache, "cache", "download")),
		"GOMODCACHE=" + t.TempDir(),
		"GOFLAGS=-modcacherw -trimpath", // -trimpath lets the build cache serve the next run
		"GOSUMDB=off", "GOTOOLCHAIN=local", "GOWORK=off", "GOENV=off", "GOPRIVATE=", "GONOPROXY=",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1",
	}
	repo := commitWorkingTree(t, env)
	module := belay + "/contrib/" + name

	t.Run("clone", func(t *testing.T) {
		dir := newModule(t, env)
		run(t, dir, env, "git", "clone", repo, "../belay")
		run(t, dir, env, "go", "mod", "edit", "-replace", belay+"=../belay", "-replace", module+"=../belay/contrib/"+name)
		run(t, dir, env, "go", "mod", "tidy")
		require.Equal(t, want, run(t, dir, env, "go", "run", "."))
	})
	t.Run("git URL", func(t *testing.T) {
		env := slices.Concat(env, []string{
			"GOPRIVATE=" + belay,
			"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + repo + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + belay,
		})
		dir := newModule(t, env)
		run(t, dir, env, "go", "get", belay+"@main", module+"@main")
		run(t, dir, env, "go", "mod", "tidy")
		require.Equal(t, want, run(t, dir, env, "go", "run", "."))
	})
}

// commitWorkingTree returns the URL of a new repository, whose branch main has Belay's
// files as they are now.
func commitWorkingTree(t *testing.T, env []string) string {
	repo := t.TempDir()
	run(t, repo, env, "git", "init", "--bare", "--initial-branch=main")
	git := []string{"--git-dir", repo, "--work-tree", ".", "-c", "user.name=Test", "-c", "user.email=test@example.com"}
	run(t, "../..", env, "git", append(git, "add", "--all")...)
	run(t, "../..", env, "git", append(git, "commit", "--message", "Test")...)
	return fileURL(repo)
}

// newModule returns the directory of a new module that holds the program. It knows
// nothing of Belay, but already requires the same other modules as this one. The go
// command would otherwise choose their newest versions, which the cache may hold only in
// part.
func newModule(t *testing.T, env []string) string {
	dir := filepath.Join(t.TempDir(), "user")
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/user")))
	goMod := run(t, ".", env, "go", "mod", "edit", "-print", "-module", "example.com/user", "-droprequire", belay, "-dropreplace", belay)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(goMod), 0o666))
	return dir
}

// run runs a command with env added to the environment, and returns its standard output.
func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	// In a git hook, variables such as GIT_INDEX_FILE point to the user's repository.
	inherited := slices.DeleteFunc(cmd.Environ(), func(v string) bool { return env != nil && strings.HasPrefix(v, "GIT_") })
	cmd.Env = slices.Concat(inherited, env)
	out, err := cmd.Output()
	require.NoError(t, err, "%s\n%s%s", cmd, out, &stderr)
	return string(out)
}

func fileURL(path string) string {
	u := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}
	return u.String()
}
