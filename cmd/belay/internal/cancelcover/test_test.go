package cancelcover

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"

	"github.com/belay/belay/testutil"
)

const (
	belayPrefix    = "github.com/belay/belay/"
	commandPackage = belayPrefix + "cmd/belay"
)

var slow = flag.Bool("slow", false, "also run the tests that need a second build of everything")

func TestMain(m *testing.M) { testutil.Main(m) }

// A module is a user's, on disk, in a directory with an awkward name.
type module struct {
	*testing.T
	dir   string
	files map[string]string
}

func newModule(t *testing.T, archive string) *module {
	t.Helper()
	m := &module{t, filepath.Join(t.TempDir(), "my café"), map[string]string{}}
	ar, err := txtar.ParseFile(filepath.Join("testdata", archive+".txtar"))
	require.NoError(t, err)
	for _, f := range ar.Files {
		m.write(f.Name, string(f.Data))
	}
	if m.files["go.mod"] == "" {
		root, err := filepath.Abs("../../../..")
		require.NoError(t, err)
		belay := strings.TrimSuffix(belayPrefix, "/")
		m.write("go.sum", read(t, root, "go.sum"))
		m.write("go.mod", strings.Replace(read(t, root, "go.mod"), belay, archive, 1)+
			fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", belay, root))
	}
	return m
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func (m *module) write(name, text string) {
	path := filepath.Join(m.dir, name)
	require.NoError(m, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(m, os.WriteFile(path, []byte(text), 0o666))
	m.files[name] = text
}

// test runs the command, and checks its status and that no file has changed.
func (m *module) test(want int, args ...string) (stdout, stderr string) {
	m.Helper()
	var out, errs bytes.Buffer
	status := Test(m.Context(), append([]string{"-C", m.dir}, args...), &out, &errs)
	require.Equal(m, want, status, "%s%s", &out, &errs)
	for name, text := range m.files {
		assert.Equal(m, text, read(m.T, m.dir, name))
	}
	return out.String(), errs.String()
}

// marked returns the file:line of each line that ends in the comment.
func (m *module) marked(comment string) (places []string) {
	for name, text := range m.files {
		for i, line := range strings.Split(text, "\n") {
			if strings.HasSuffix(strings.TrimSpace(line), "// "+comment) {
				places = append(places, fmt.Sprintf("%s:%d", name, i+1))
			}
		}
	}
	return places
}

func matches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, filepath.ToSlash(m[1]))
	}
	return found
}

func (m *module) checkCoverage(args ...string) string {
	m.Helper()
	out, _ := m.test(0, append(args, "-v", "-coverprofile", "c.out", "./...")...)
	assert.Contains(m, out, "sites [shop.go:21] runs 3")
	assert.Contains(m, out, "shop\t62% (5 of 8 await points canceled)")
	assert.Contains(m, out, "shop/stock\t100% (1 of 1 await points canceled)")
	assert.ElementsMatch(m, m.marked("missed"), matches(`(\S+:\d+): \S+ was never canceled`, out))

	profile := read(m.T, m.dir, "c.out")
	assert.ElementsMatch(m, m.marked("hit"), matches(`(?m)^shop/(\S+:\d+)\.\S+ 1 1$`, profile))
	assert.ElementsMatch(m, m.marked("missed"), matches(`(?m)^shop/(\S+:\d+)\.\S+ 1 0$`, profile))
	return out
}

func TestCoverageNamesEachPointThatNoTestCanceled(t *testing.T) {
	t.Parallel()
	m := newModule(t, "shop")
	m.checkCoverage()
	assert.NotContains(t, m.checkCoverage(), "(cached)", "a cached result would leave no records")

	html := exec.Command("go", "tool", "cover", "-html=c.out", "-o", "c.html")
	html.Dir = m.dir
	out, err := html.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, read(t, m.dir, "c.html"), `<span class="cov0" title="0">slog.InfoContext</span>`)
}

func TestCoverageIsTheSameWithCRLFAndCoverFlags(t *testing.T) {
	t.Setenv("GOFLAGS", "-covermode=atomic -coverpkg=./...")
	m := newModule(t, "shop")
	m.write("shop.go", strings.ReplaceAll(m.files["shop.go"], "\n", "\r\n"))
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
		cmd.Dir = m.dir
		out, _ := cmd.CombinedOutput() // the output shows whether it ran
		return string(out)
	}
	check := func(start, want string) {
		replays := matches(`replay: (.*)`, shell(start+" test -tags fails -run Fails"))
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
	m.write("nocgo.go", strings.TrimSpace(m.files["nocgo.go"]))
	m.write("plain.go", "\uFEFF"+m.files["plain.go"])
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
	m.write(".git/broken", "")
	m.write("tool/main.go", "package main\nimport \"context\"\nfunc work(c context.Context) { <-c.Done() }\nfunc main() {}\n")
	out, _ := m.test(0, "./tool")
	assert.Contains(t, out, "plain/tool\t0% (0 of 1 await points canceled)")
}

func TestTheUsersOverlayAndGOFLAGSAreKept(t *testing.T) {
	m := newModule(t, "plain")
	m.write("o.json", `{"Replace": {"old/old.go": "new.txt", "old/added_test.go": "test.txt"}}`)
	m.write("new.txt", "package old\nimport \"context\"\nfunc New(c context.Context) { <-c.Done() }\n")
	m.write("test.txt", "package old\nimport \"testing\"\nfunc TestAdded(t *testing.T) { _ = New }\n")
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
	m.write("broken/a.go", "package broken\nimport \"context\"\nfunc F(c context.Context) int { _ = c.Err(); return c }\n")
	m.write("vetted/a.go", "package vetted\nimport (\"context\"; \"fmt\")\nfunc F(c context.Context) {\n\t_ = c.Err(); fmt.Printf(\"%v %v\", c.Err())\n}\n")
	m.write("vetted/a_test.go", "package vetted\n")
	for _, args := range [][]string{{"./broken"}, {"./vetted"}, {"./nowhere"}, {"-mod=wrong"}, {"-count=x", "./old"}, {"-run"}, {"-overlay=none"}} {
		plain := exec.Command("go", append([]string{"test", "-C", m.dir}, args...)...)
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
	labels := matches(`: (.+) was never canceled`, out.String())
	assert.Subset(t, labels, []string{"func Check", "func Sleep", "func Lock", "await.Check"})
	assert.NotContains(t, labels, "func Shield")
	assert.NotContains(t, labels, "ctx.Done")
}

func TestHelpRunsNothing(t *testing.T) {
	var out, errs bytes.Buffer
	assert.Zero(t, Test(t.Context(), []string{"-h"}, &out, &errs))
	assert.Equal(t, usage, out.String()+errs.String())
}
