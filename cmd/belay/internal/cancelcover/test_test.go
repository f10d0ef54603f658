package cancelcover

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cmd/belay/internal/moduletest"
	"github.com/belay/belay/testutil"
)

const (
	belayPrefix    = "github.com/belay/belay/"
	commandPackage = belayPrefix + "cmd/belay"
)

var slow = flag.Bool("slow", false, "also run the tests that need a second build of everything")

func TestMain(m *testing.M) { testutil.Main(m) }

type module struct {
	*testing.T
	*moduletest.Module
}

// newModule extracts an archive. If that has no go.mod, it gets one that requires Belay.
func newModule(t *testing.T, archive string) *module {
	t.Helper()
	m := &module{t, moduletest.New(t, archive)}
	if m.Files["go.mod"] == "" {
		root, err := filepath.Abs("../../../..")
		require.NoError(t, err)
		read := func(name string) string {
			data, err := os.ReadFile(filepath.Join(root, name))
			require.NoError(t, err)
			return string(data)
		}
		belay := strings.TrimSuffix(belayPrefix, "/")
		m.Write("go.sum", read("go.sum"))
		m.Write("go.mod", strings.Replace(read("go.mod"), belay, archive, 1)+
			fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", belay, root))
	}
	return m
}

// test runs the command, and checks its status and that no file has changed.
func (m *module) test(want int, args ...string) (stdout, stderr string) {
	m.Helper()
	var out, errs bytes.Buffer
	status := Test(m.Context(), append([]string{"-C", m.Dir}, args...), &out, &errs)
	require.Equal(m, want, status, "%s%s", &out, &errs)
	m.AssertUnchanged()
	return out.String(), errs.String()
}

func (m *module) checkCoverage(args ...string) string {
	m.Helper()
	out, _ := m.test(0, append(args, "-v", "-coverprofile", "c.out", "./...")...)
	assert.Contains(m, out, "sites [shop.go:21] runs 3")
	assert.Contains(m, out, "shop\t62% (5 of 8 await points canceled)")
	assert.Contains(m, out, "shop/stock\t100% (1 of 1 await points canceled)")
	assert.ElementsMatch(m, m.Marked("missed"), moduletest.Matches(`(\S+:\d+): \S+ was never canceled`, out))

	profile := m.Read("c.out")
	assert.ElementsMatch(m, m.Marked("hit"), moduletest.Matches(`(?m)^shop/(\S+:\d+)\.\S+ 1 1$`, profile))
	assert.ElementsMatch(m, m.Marked("missed"), moduletest.Matches(`(?m)^shop/(\S+:\d+)\.\S+ 1 0$`, profile))
	return out
}

func TestCoverageNamesEachPointThatNoTestCanceled(t *testing.T) {
	t.Parallel()
	m := newModule(t, "shop")
	m.checkCoverage()
	assert.NotContains(t, m.checkCoverage(), "(cached)", "a cached result would leave no records")

	html := exec.Command("go", "tool", "cover", "-html=c.out", "-o", "c.html")
	html.Dir = m.Dir
	out, err := html.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, m.Read("c.html"), `<span class="cov0" title="0">slog.InfoContext</span>`)
}

func TestCoverageIsTheSameWithCRLFAndCoverFlags(t *testing.T) {
	t.Setenv("GOFLAGS", "-covermode=atomic -coverpkg=./...")
	m := newModule(t, "shop")
	m.Write("shop.go", strings.ReplaceAll(m.Files["shop.go"], "\n", "\r\n"))
	m.checkCoverage("-cover", "-covermode", "count")
}

func TestCoverageIsTheSameWithTrimpath(t *testing.T) {
	if !*slow {
		t.Skip("builds the standard library again; run it with -slow")
	}
	t.Parallel()
	newModule(t, "shop").checkCoverage("-trimpath")
}

func TestAFailureComesThroughWithItsReplay(t *testing.T) {
	t.Parallel()
	out, _ := newModule(t, "shop").test(1, "-tags", "fails", "-run=Fails")
	assert.Contains(t, out, "canceled before shop.go:21\n")
	assert.Contains(t, out, ` test -tags=fails -run '^TestFails$' shop`)
	assert.Contains(t, out, "shop\t25% (2 of 8")
	assert.Contains(t, out, "coverage (incomplete, since tests failed):")
	assert.NotContains(t, out, "never canceled")
}

func TestTheReplayCommandRunsHoweverBelayWasStarted(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	t.Parallel()
	m := newModule(t, "shop")
	shell := func(line string) string {
		cmd := exec.Command("sh", "-c", `PATH="$PWD/my bin:$PATH"; `+line)
		cmd.Dir = m.Dir
		out, _ := cmd.CombinedOutput() // the output shows whether it ran
		return string(out)
	}
	check := func(start, want string) {
		replays := moduletest.Matches(`replay: (.*)`, shell(start+" test -tags fails -run Fails"))
		require.NotEmpty(t, replays, start)
		assert.Contains(t, replays[0], want+" test -tags=fails ")
		assert.Contains(t, shell("cd stock && "+replays[0]), "canceled before shop.go:21\n", replays[0])
	}
	check("go run "+commandPackage, "' go run "+commandPackage)
	require.Empty(t, shell("go mod edit -tool "+commandPackage+` && mkdir 'my bin' && cp "$(go tool -n belay)" 'my bin'`))
	check("go tool belay", "' go tool belay")
	check("belay", "' belay")
	check("'my bin/belay'", "/my bin/belay'")
}

func TestTheRewriteChangesNoMeaning(t *testing.T) {
	t.Parallel()
	m := newModule(t, "plain")
	m.Write("nocgo.go", strings.TrimSpace(m.Files["nocgo.go"]))
	m.Write("plain.go", "\uFEFF"+m.Files["plain.go"])
	out, errs := m.test(0, "-json", ".", "-args", "-word", "two words", "last")
	assert.Contains(t, out, "word=two words rest=[last]")
	for line := range strings.Lines(out) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	assert.Contains(t, errs, "plain\t0% (0 of 5 await points canceled)")
}

func TestCodeMayHidePredeclaredNames(t *testing.T) {
	t.Parallel()
	out, _ := newModule(t, "shadows").test(0, "./...")
	assert.Contains(t, out, "shadows\t0% (0 of 3 await points canceled)")
}

func TestAMarkAddsNoDataRace(t *testing.T) {
	t.Parallel()
	out, _ := newModule(t, "embedding").test(0, "-race", ".")
	assert.Contains(t, out, "embedding\t0% (0 of 2 await points canceled)")
}

func TestAMainPackageCountsInARepositoryThatGitRefuses(t *testing.T) {
	t.Setenv("GOFLAGS", "-buildvcs=auto")
	m := newModule(t, "plain")
	m.Write(".git/broken", "")
	m.Write("tool/main.go", "package main\nimport \"context\"\nfunc work(c context.Context) { <-c.Done() }\nfunc main() {}\n")
	out, _ := m.test(0, "./tool")
	assert.Contains(t, out, "plain/tool\t0% (0 of 1 await points canceled)")
}

func TestTheUsersOverlayAndGOFLAGSAreKept(t *testing.T) {
	m := newModule(t, "plain")
	m.Write("o.json", `{"Replace": {"old/old.go": "new.txt", "old/added_test.go": "test.txt"}}`)
	m.Write("new.txt", "package old\nimport \"context\"\nfunc New(c context.Context) { <-c.Done() }\n")
	m.Write("test.txt", "package old\nimport \"testing\"\nfunc TestAdded(t *testing.T) { _ = New }\n")
	out, _ := m.test(0, "-overlay=o.json", "./old")
	assert.Regexp(t, `(?s)^ok .*old.go:3: c.Done was never canceled`, out)

	t.Setenv("GOFLAGS", "-json '-overlay=o.json'")
	out, errs := m.test(0, "./old")
	assert.Contains(t, out, `"Test":"TestAdded"`)
	assert.Contains(t, errs, "old.go:3: c.Done")
}

func TestWhatGoTestRefusesIsRefusedInItsWords(t *testing.T) {
	t.Parallel()
	m := newModule(t, "plain")
	m.Write("broken/a.go", "package broken\nimport \"context\"\nfunc F(c context.Context) int { _ = c.Err(); return c }\n")
	m.Write("vetted/a.go", "package vetted\nimport (\"context\"; \"fmt\")\nfunc F(c context.Context) {\n\t_ = c.Err(); fmt.Printf(\"%v %v\", c.Err())\n}\n")
	m.Write("vetted/a_test.go", "package vetted\n")
	for _, args := range [][]string{{"./broken"}, {"./vetted"}, {"./nowhere"}, {"-mod=wrong"}, {"-count=x", "./old"}, {"-run"}, {"-overlay=none"}} {
		plain := exec.Command("go", append([]string{"test", "-C", m.Dir}, args...)...)
		var want bytes.Buffer
		plain.Stderr = &want
		require.Error(t, plain.Run(), args)
		_, got := m.test(plain.ProcessState.ExitCode(), args...)
		assert.Equal(t, want.String(), got, args)
	}
}

func TestBelaysOwnPointsAreItsWaitingFunctionsAndHooks(t *testing.T) {
	t.Parallel()
	var out, errs bytes.Buffer
	require.Zero(t, Test(t.Context(), []string{"-run=^$", belayPrefix + "cancel"}, &out, &errs), &errs)
	labels := moduletest.Matches(`: (.+) was never canceled`, out.String())
	assert.Subset(t, labels, []string{"func Check", "func Sleep", "func Lock", "await.Check"})
	assert.NotContains(t, labels, "func Shield")
	assert.NotContains(t, labels, "ctx.Done")
}

func TestHelpRunsNothing(t *testing.T) {
	var out, errs bytes.Buffer
	assert.Zero(t, Test(t.Context(), []string{"-h"}, &out, &errs))
	assert.Equal(t, usage, out.String()+errs.String())
}
