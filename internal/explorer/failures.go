package explorer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/explorer/plural"
	"github.com/belay/belay/internal/explorer/trial"
)

// A Failure is one run that failed. testutil.Failure describes its fields.
type Failure struct {
	Point   string
	Kind    string
	Message string
}

// A failureGroup is the runs that failed in the same way. Only the first of them
// is shown.
type failureGroup struct {
	// These describe the first run.
	trial.Failure
	target   target
	canceled bool
	callee   string
	context  string // a line that says more about the run, or ""

	runs       int
	otherSites []string // where the other runs were canceled
}

// addFailure adds a run that failed to the report and to its group.
func (e *exploration) addFailure(p *probe, result trial.Result) {
	f := *result.Failure
	f.Message = strings.TrimSpace(result.Log + f.Message)
	if f.Message == "" {
		f.Message = f.Signature + ": the scenario called Fail" // the signature is that call's position
	}
	e.report.Failures = append(e.report.Failures, Failure{p.target.String(), string(f.Kind), f.Message})

	i := slices.IndexFunc(e.groups, func(g *failureGroup) bool { return g.Kind == f.Kind && g.Signature == f.Signature })
	if i < 0 {
		i = len(e.groups)
		e.groups = append(e.groups, &failureGroup{Failure: f, target: p.target, canceled: p.canceled, callee: p.callee, context: e.describe(p)})
	}
	g := e.groups[i]
	g.runs++
	if p.canceled && p.target.site != g.target.site && !slices.Contains(g.otherSites, p.target.site) {
		g.otherSites = append(g.otherSites, p.target.site)
	}
}

// describe returns a line that helps to place a run in real time, or "".
func (e *exploration) describe(p *probe) string {
	if !p.canceled {
		if e.config.RealTime && e.lastCancel != (target{}) {
			return fmt.Sprintf("the cause may be what an earlier run left behind; the last to cancel was %s\n", e.lastCancel)
		}
		return ""
	}
	for i, r := range e.config.Proxies {
		if p.target.site != proxyName(i) {
			continue
		}
		line := p.target.site + " leads to " + r.Target()
		if p.lastSite != "" {
			line += "; the last await point was " + p.lastSite
		}
		return line + "\n"
	}
	return ""
}

// reportFailures fails the test with one error for each group.
func (e *exploration) reportFailures() {
	e.t.Helper()
	const maxShown = 5
	for _, g := range e.groups[:min(len(e.groups), maxShown)] {
		e.t.Errorf("%s\n%s%s\n%sreplay: %s", g.heading(), g.context, g.Message, g.otherRuns(), replayCommand(e.t.Name(), g.target))
	}
	if n := len(e.groups) - maxShown; n > 0 {
		e.t.Errorf("and %s", plural.Count(n, "other failure"))
	}
}

// heading says where the group's first run was canceled.
func (g *failureGroup) heading() string {
	line := "failed with no cancel"
	if g.canceled && g.target.isTurn() {
		line = fmt.Sprintf("canceled while %s held %s %d", g.target.site, g.target.phase, g.target.occurrence)
	} else if g.canceled {
		line = "canceled before " + g.target.site
		if g.target.phase != before {
			line = "canceled while parked at " + g.target.site
		}
		if g.callee != "" {
			line += ", in " + g.callee
		}
		if g.target.occurrence > 1 {
			line += fmt.Sprintf(", on pass %d", g.target.occurrence)
		}
	}
	if g.target.seed != 0 {
		line += fmt.Sprintf(", in the schedule with seed %d", g.target.seed)
	}
	return line
}

// otherRuns returns a line about the runs after the first, or "" if there are none.
func (g *failureGroup) otherRuns() string {
	const maxShown = 3
	if g.runs == 1 {
		return ""
	}
	line := plural.Count(g.runs-1, "other run") + " failed alike"
	if len(g.otherSites) > 0 {
		line += ", also at " + strings.Join(g.otherSites[:min(len(g.otherSites), maxShown)], ", ")
	}
	if len(g.otherSites) > maxShown {
		line += " and " + plural.Count(len(g.otherSites)-maxShown, "more site")
	}
	return line + "\n"
}
