package testutil

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A Report says what [Explore] or [Survey] did.
type Report struct {
	Runs     int
	Sites    []string // file:line of each await point seen, relative to the test's directory
	Skipped  int      // points past MaxRuns, or left when a run hung or 100 had leaked or deadlocked
	Failures []Failure
}

// A Failure is one run that failed.
type Failure struct {
	Point   string // starts with file:line; all that BELAY_POINT needs: occurrence, phase, seed
	Kind    string // "assertion", "panic", "leak", "deadlock" or "slow"
	Message string // the run's log, and what went wrong
}

const pointVariable = "BELAY_POINT"

// A finding is some runs that failed alike.
type finding struct {
	fault
	target   point // of the run that is shown
	canceled bool  // in that run
	callee   string
	runs     int
	sites    []string
}

func (e *exploration) addFailure(p *probe) {
	f := *p.trial.fault
	f.message = strings.TrimSpace(p.trial.log.String() + f.message)
	if f.message == "" {
		f.message = f.likeness + ": the scenario called Fail"
	}
	e.report.Failures = append(e.report.Failures, Failure{p.target.String(), f.kind, f.message})

	i := slices.IndexFunc(e.findings, func(old *finding) bool { return old.kind == f.kind && old.likeness == f.likeness })
	if i < 0 {
		i = len(e.findings)
		e.findings = append(e.findings, &finding{fault: f, target: p.target, canceled: p.canceled, callee: p.callee})
	}
	found := e.findings[i]
	found.runs++
	if p.canceled && p.target.site != found.target.site && !slices.Contains(found.sites, p.target.site) {
		found.sites = append(found.sites, p.target.site)
	}
}

// complain fails the test with the findings.
func (e *exploration) complain() {
	e.t.Helper()
	const most = 5
	for _, f := range e.findings[:min(len(e.findings), most)] {
		e.t.Errorf("%s\n%s\n%sreplay: %s", f.headline(), f.message, f.others(), e.replayCommand(f.target))
	}
	if n := len(e.findings) - most; n > 0 {
		e.t.Errorf("and %s", plural(n, "other failure"))
	}
}

func (f *finding) headline() string {
	line := "failed with no cancel"
	if f.canceled {
		line = "canceled before " + f.target.site
		if f.target.phase != before {
			line = "canceled while parked at " + f.target.site
		}
		if f.callee != "" {
			line += ", in " + f.callee
		}
		if f.target.occurrence > 1 {
			line += fmt.Sprintf(", on pass %d", f.target.occurrence)
		}
	}
	if f.target.seed != 0 {
		line += fmt.Sprintf(", in the schedule with seed %d", f.target.seed)
	}
	return line
}

func (f *finding) others() string {
	const most = 3
	if f.runs == 1 {
		return ""
	}
	line := plural(f.runs-1, "other run") + " failed alike"
	if len(f.sites) > 0 {
		line += ", also at " + strings.Join(f.sites[:min(len(f.sites), most)], ", ")
	}
	if len(f.sites) > most {
		line += " and " + plural(len(f.sites)-most, "more site")
	}
	return line + "\n"
}

// replayCommand returns a command for a POSIX shell, good anywhere in the module.
func (e *exploration) replayCommand(target point) string {
	words := []string{pointVariable + "=" + shellQuote(target.String())}
	// Code that "belay test" rewrote has points of its own, so it must run again.
	for word := range strings.SplitSeq(cmp.Or(os.Getenv(commandVariable), "go"), "\n") {
		words = append(words, shellQuote(word))
	}
	words = append(words, "test")
	for _, s := range buildInfo().Settings {
		switch {
		case s.Key == "-tags":
			words = append(words, shellQuote("-tags="+s.Value))
		case s.Key == "-race" && s.Value == "true":
			words = append(words, "-race")
		}
	}
	levels := strings.Split(e.t.Name(), "/")
	for i, name := range levels {
		levels[i] = "^" + regexp.QuoteMeta(name) + "$"
	}
	pkg := strings.TrimSuffix(buildInfo().Path, ".test")
	if pkg == "command-line-arguments" {
		pkg = ""
	}
	return strings.Join(append(words, "-run", shellQuote(strings.Join(levels, "/")), shellQuote(cmp.Or(pkg, "."))), " ")
}

var plainWord = regexp.MustCompile(`^[\w./=-]+$`)

func shellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
