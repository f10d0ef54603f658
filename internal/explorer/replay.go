package explorer

import (
	"cmp"
	"os"
	"regexp"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/shell"
)

// pointVariable holds the target of the one run to make.
const pointVariable = "BELAY_POINT"

// replayed records whether any exploration has reached the target to replay. A
// test may contain several explorations, and the target belongs to only one.
var replayed atomic.Bool

// replay makes the one run that text names.
func (e *exploration) replay(text string) {
	e.t.Helper()
	target, err := parseTarget(text)
	if err != nil {
		e.t.Fatalf("%s: %v", pointVariable, err)
	}
	if e.warmUp(); len(e.report.Failures) > 0 {
		replayed.Store(true) // the failure says more than that the target was not reached
		return
	}
	p, _ := e.run(target)
	if p.reached || target.phase == untouched {
		replayed.Store(true)
	}
	if outcome := new(siteOutcome); p.reached && outcome.add(p) {
		e.report.Skipped++
		e.logMissedCancels(map[string]*siteOutcome{target.site: outcome})
	}
	e.t.Cleanup(func() {
		e.t.Helper()
		if !replayed.Load() {
			e.t.Errorf("%s: the scenario never reached %s; its sites are %s", pointVariable, target, strings.Join(e.report.Sites, " "))
		}
	})
}

// replayCommand returns a command that replays one run of the named test. It is
// for a POSIX shell, in any directory of the module.
func replayCommand(testName string, target target) string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	words := []string{pointVariable + "=" + shell.Quote(target.String())}
	// "belay test" adds await points, so a run made under it must be replayed under it.
	for word := range strings.SplitSeq(cmp.Or(os.Getenv(commandVariable), "go"), "\n") {
		words = append(words, shell.Quote(word))
	}
	words = append(words, "test")
	for _, s := range info.Settings {
		switch {
		case s.Key == "-tags":
			words = append(words, shell.Quote("-tags="+s.Value))
		case s.Key == "-race" && s.Value == "true":
			words = append(words, "-race")
		}
	}
	levels := strings.Split(testName, "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pkg := strings.TrimSuffix(info.Path, ".test")
	if pkg == "command-line-arguments" {
		pkg = ""
	}
	return strings.Join(append(words, "-run", shell.Quote(strings.Join(levels, "/")), shell.Quote(cmp.Or(pkg, "."))), " ")
}
