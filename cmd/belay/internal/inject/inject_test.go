package inject

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/cmd/belay/internal/moduletest"
	"github.com/belay/belay/cmd/belay/internal/report"
	"github.com/belay/belay/internal/ignore"
)

// asCommand makes the test binary act as the belay command, so that a replay
// command, which names this binary, can be run.
const asCommand = "BELAY_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(Command{}.Run(context.Background(), os.Args[2:], os.Stdout, os.Stderr))
	}
	goleak.VerifyTestMain(m)
}

type module struct {
	*testing.T
	*moduletest.Module
}

func newModule(t *testing.T, archive string) module { return module{t, moduletest.New(t, archive)} }

// inject runs the command, and checks its status and that no file has changed.
// File names in the output are made relative to the module.
func (m module) inject(want int, args ...string) (stdout, stderr string) {
	m.Helper()
	return m.injectWith(m.Context(), want, args...)
}

func (m module) injectWith(ctx context.Context, want int, args ...string) (stdout, stderr string) {
	m.Helper()
	var out, errs strings.Builder
	status := Command{}.Run(ctx, append([]string{"-C", m.Dir, "-workers=6"}, args...), &out, &errs)
	require.Equal(m, want, status, "%s%s", &out, &errs)
	m.AssertUnchanged()
	assert.NoDirExists(m, filepath.Join(m.Dir, agentFolder))
	relative := strings.NewReplacer(m.Dir+string(filepath.Separator), "")
	return relative.Replace(out.String()), relative.Replace(errs.String())
}

func places(kind, output string) []string {
	return moduletest.Matches(`(?m)^(\S+:\d+): .* \(`+kind+`\)$`, output)
}

// assertFindings asserts that output has the findings that the comments want, and no others.
func (m module) assertFindings(output string) {
	m.Helper()
	for _, r := range rules {
		assert.ElementsMatch(m, m.Marked("want "+r.Name), places(r.Name, output), "%s\n%s", r.Name, output)
	}
}

func TestEachFaultIsFoundOnce(t *testing.T) {
	m := newModule(t, "faults")
	m.Write("hang.go", strings.ReplaceAll(m.Files["hang.go"], "\n", "\r\n"))
	out, _ := m.inject(report.ExitFindings)
	m.assertFindings(out)
	assert.Contains(t, out, "Canceled at 16 of 17 await points")
	assert.Contains(t, out, "Await points that no test reaches:\n\tunused.go:5 ctx.Done\n")
}

func TestCorrectCodeGetsNoFinding(t *testing.T) {
	out, _ := newModule(t, "correct").inject(report.ExitClean, "-failures", "./...")
	assert.Contains(t, out, "0 findings. Canceled at 15 of 15 await points")
	assert.Contains(t, out, "Also canceled at 1 await point in tests and fakes.")
	assert.NotContains(t, out, "Skipped")
	assert.Regexp(t, `Not repeatable after a cancel:\n(\t.*\n)*\tcorrect_test.go:\d+ c.Flush in TestClient\n`, out)
}

func TestARaceNeedsBothEndsInTheModule(t *testing.T) {
	m := newModule(t, "race")
	out, _ := m.inject(report.ExitFindings, "-race")
	m.assertFindings(out)
}

func TestFlagsSelectTheTestsOfAWorkspace(t *testing.T) {
	m := newModule(t, "small")
	out, _ := m.inject(report.ExitFindings, "-tags", "extra", "small", "old")
	m.assertFindings(out)

	out, _ = m.inject(report.ExitClean, "-tags=extra", "-short", "-run=Second|Small/check", "small", "old")
	assert.Contains(t, out, "Canceled at 1 of 3 await points")
	assert.Contains(t, out, "old.TestSecond: it skips itself")
}

func TestShardsSplitTheAwaitPoints(t *testing.T) {
	m := newModule(t, "small")
	first, _ := m.inject(report.ExitFindings, "-shard=1/2")
	second, _ := m.inject(report.ExitClean, "-shard=2/2")
	assert.Contains(t, first, "Canceled at 1 of 1 await point,")
	assert.Contains(t, second, "Canceled at 1 of 1 await point,")
}

func TestAFindingSaysWhyAndReplays(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs a POSIX shell")
	}
	m := newModule(t, "small")
	out, _ := m.inject(report.ExitFindings)
	assert.Regexp(t, `^small.go:7: a goroutine is left blocked for good on a channel send \(leak\)
	small_test.go:6: in TestSmall, First gets a context
	small.go:8: that context is canceled .* ctx.Err.*
	small.go:7: the goroutine is started here
	stack:
		small.go:7 small.First.func1
	replay: .*

1 finding. `, out)

	replay := func() (string, int) {
		cmd := exec.Command("sh", "-c", moduletest.Matches(`replay: (.*)`, out)[0])
		cmd.Env = append(os.Environ(), asCommand+"=1")
		output, _ := cmd.CombinedOutput() // the status is checked
		return string(output), cmd.ProcessState.ExitCode()
	}
	again, status := replay()
	assert.Equal(t, report.ExitFindings, status)
	assert.Contains(t, again, "small.go:7: a goroutine is left blocked")

	m.Write("small.go", strings.Replace(m.Files["small.go"], "chan int", "chan int, 1", 1))
	again, status = replay()
	assert.Equal(t, report.ExitClean, status)
	assert.Equal(t, "No finding in 18 runs.\n", again)

	m.Write("small.go", "\n"+m.Files["small.go"])
	again, status = replay()
	assert.Equal(t, report.ExitTrouble, status)
	assert.Contains(t, again, "use -run '^TestSmall$' in place of -replay")
}

func TestJSONAndSARIFHaveStandardOutputToThemselves(t *testing.T) {
	m := newModule(t, "small")
	out, errs := m.inject(report.ExitFindings, "-json")
	var found []report.Finding
	require.NoError(t, json.Unmarshal([]byte(out), &found))
	require.Len(t, found, 1)
	assert.Equal(t, "leak small.go:7", fmt.Sprintf("%s %s:%d", found[0].Rule, found[0].File, found[0].Line))
	assert.Contains(t, found[0].Replay, " -replay ")
	assert.Contains(t, errs, "1 finding. ")

	out, _ = m.inject(report.ExitFindings, "-sarif")
	var log struct {
		Runs []struct{ Results []struct{ RuleID string } }
	}
	require.NoError(t, json.Unmarshal([]byte(out), &log))
	assert.Equal(t, "leak", log.Runs[0].Results[0].RuleID)
}

func TestACommentExcusesAFinding(t *testing.T) {
	m := newModule(t, "small")
	m.Write("small.go", strings.Replace(m.Files["small.go"], "// want leak", "//belay:ignore leak the process exits", 1))
	out, _ := m.inject(report.ExitClean)
	assert.Contains(t, out, "1 finding excused by //belay:ignore.")

	var names []string
	for _, r := range rules {
		names = append(names, r.Name)
	}
	assert.Equal(t, ignore.InjectKinds, names)
}

func TestItDoesNotPassWhenNothingWasCanceled(t *testing.T) {
	m := newModule(t, "small")
	_, errs := m.inject(report.ExitTrouble, "-run=Nothing")
	assert.Contains(t, errs, "nothing was canceled: no selected test")
	_, errs = m.inject(report.ExitTrouble, "-budget=1ns")
	assert.Contains(t, errs, "nothing was canceled: the budget ran out")
	_, errs = m.inject(report.ExitTrouble, "-tags=extra", "-short", "old")
	assert.Contains(t, errs, "nothing was canceled: every test was skipped")
}

func TestBadInputGetsAClearError(t *testing.T) {
	m := newModule(t, "small")
	m.Write("broken/broken.go", "package broken\nfunc F() int { return \"\" }\n")
	m.Write("badtest/a_test.go", "package badtest\nvar _ = missing\n")
	for args, want := range map[string]string{
		"./broken":     `broken.go:2:23: cannot use ""`,
		"./badtest":    "a_test.go:2:9: undefined: missing",
		"./nowhere":    "nowhere",
		"small.go":     "name packages such as ./..., not files",
		"-shard=3/2":   "want i/n",
		"-budget=0s":   "-budget must be more than 0",
		"-json -sarif": "give only one",
		"-bench=.":     "-bench cannot be used here",
		"-run=(":       "-run: error parsing regexp",
		"-timeout=x":   "-timeout: ",
		"-replay=x":    "copy it from the replay command",
		"-budgte=1m":   "flag provided but not defined: -budgte",
	} {
		_, errs := m.inject(report.ExitTrouble, strings.Fields(args)...)
		assert.Contains(t, errs, want, args)
	}
}

func TestARunPatternIsNarrowedToOneTest(t *testing.T) {
	for run, want := range map[string]string{
		"":                   "^TestA$",
		"B":                  "",
		"A/x/y":              "^TestA$/x/y",
		"B/x|A/y|Test/(z|w)": "^TestA$/y|^TestA$/(z|w)",
		`(A|B)/[/|]\|`:       `^TestA$/[/|]\|`,
	} {
		filter, err := parseFilter(run)
		require.NoError(t, err)
		assert.Equal(t, want, filter.pattern("TestA"), run)
	}
}
