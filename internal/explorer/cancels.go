package explorer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/explorer/plural"
	"github.com/belay/belay/internal/explorer/trial"
)

// cancelAtEach makes the runs that cancel. It counts and logs the points that
// were left out, and those at which a run's cancel never came.
func (e *exploration) cancelAtEach(counts []siteCount) {
	e.t.Helper()
	untried := 0
	for _, c := range counts {
		untried += c.count
	}
	e.report.Skipped = untried
	outcomes := map[string]*siteOutcome{}
	missedBefore := map[target]bool{}
	for target := range targets(counts) {
		p := e.try(target)
		if p == nil {
			break
		}
		if p.sawParking && !p.canceled {
			// The wait blocked, but ended before the probe could tell.
			p = cmp.Or(e.try(target.at(parking)), p)
		}
		if outcomes[target.site] == nil {
			outcomes[target.site] = &siteOutcome{}
		}
		missed := outcomes[target.site].add(p)
		if target.phase == before {
			missedBefore[target] = missed
			continue
		}
		untried--
		if !missed && !missedBefore[target.at(before)] {
			e.report.Skipped--
		}
	}
	if untried > 0 {
		e.t.Logf("skipped %s, after %s: %s",
			plural.Count(untried, "await point"), plural.Count(e.report.Runs, "run"), e.stopReason)
	}
	e.logMissedCancels(outcomes)
}

// realTimeAttempts is how many runs may try to reach one target in real time,
// where a run's points depend on timing.
const realTimeAttempts = 3

// try makes the run for target, and returns its probe. It returns nil if the
// exploration has stopped.
func (e *exploration) try(target target) (p *probe) {
	e.t.Helper()
	for range realTimeAttempts {
		if e.warmUp(); e.stopReason != "" {
			break
		}
		var result trial.Result
		if p, result = e.run(target); p.reached || result.Failure != nil || !e.config.RealTime {
			break
		}
	}
	return p
}

// warmUp makes an untouched run in real time, unless the last run did not cancel.
//
// A client that outlives the runs passes more points when it must first connect
// or prepare a statement, as it must at the start and after most cancels. Without
// the warm-up, the same number would name a different point in each run.
func (e *exploration) warmUp() {
	e.t.Helper()
	if !e.config.RealTime || e.warm || e.stopReason != "" {
		return
	}
	switch _, result := e.run(e.untouchedTarget(0)); {
	case result.Failure != nil:
		e.stopReason = "a run failed with no cancel"
	case result.Skipped && e.report.Runs == 1:
		e.t.Skip(strings.TrimSpace(result.Log))
	}
}

// A siteOutcome says what became of the runs whose target was at one site.
type siteOutcome struct {
	reached   int // the runs that came to their target
	unreached int // those that did not
	unparked  int // those that came to a wait, which ended before the cancel
}

// add records the run of p, and reports whether its cancel was missed. A point
// that is known not to have waited has no cancel while parked to miss.
func (o *siteOutcome) add(p *probe) (missed bool) {
	if !p.reached {
		o.unreached++
		return true
	}
	o.reached++
	if missed = !p.canceled && (p.kind == plainWait || p.sawParking); missed {
		o.unparked++
	}
	return missed
}

const sharedStateHint = "The scenario runs many times, so it must make its own state, such as a cache or a sync.Once."

// logMissedCancels logs each site at which a cancel never came. It fails the test
// if no run reached its target.
func (e *exploration) logMissedCancels(outcomes map[string]*siteOutcome) {
	e.t.Helper()
	sites := slices.Sorted(maps.Keys(outcomes))
	anyReached := slices.ContainsFunc(sites, func(site string) bool { return outcomes[site].reached > 0 })
	if len(sites) > 0 && !anyReached && len(e.report.Failures) == 0 {
		e.failNothingCanceled(sites)
		return
	}
	hint := ""
	if !e.config.RealTime {
		hint = "; if it waits for real I/O, use RealTime"
	} else if len(e.config.Proxies) == 0 {
		hint = "; Through can hold a request or a reply until the cancel"
	}
	for _, site := range sites {
		o := outcomes[site]
		if o.reached == 0 {
			e.t.Logf("never canceled at %s: no later run came back there", site)
		} else if o.unreached > 0 {
			e.t.Logf("the cancel never came at %s in %s, which passed there fewer times", site, plural.Count(o.unreached, "run"))
		}
		if o.unparked > 0 {
			e.t.Logf("the cancel never came at %s in %s, which did not stay parked there%s", site, plural.Count(o.unparked, "run"), hint)
		}
	}
}

func (e *exploration) failNothingCanceled(sites []string) {
	e.t.Helper()
	e.t.Errorf("nothing was canceled: no later run came back to %s.\n%s", strings.Join(sites, ", "), sharedStateHint)
}
