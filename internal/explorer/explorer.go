// Package explorer runs a scenario many times, and cancels its context at a
// different await point each time. An await point is a place where code can
// notice a cancellation: a call that can wait, or a call of Done or Err.
//
// It implements testutil.Explore. It is not inside testutil because
// internal/waittest uses it too. Its terms are:
//
//   - site: the file and line of an await point;
//   - target: where and when one run cancels;
//   - untouched run: a run that does not cancel, and finds the sites.
//
// Package trial makes each run, and decides whether it leaked or deadlocked.
// Package callsite finds the user's line in a stack. In real time, package leaks
// finds the goroutines that were left behind, package relay is the proxy, and
// package idle waits for goroutines to block.
package explorer

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/plural"
	"github.com/belay/belay/internal/explorer/relay"
	"github.com/belay/belay/internal/explorer/trial"
	"github.com/belay/belay/internal/shell"
)

// A Config holds the settings of an exploration. The options of package testutil
// describe them.
type Config struct {
	MaxRuns   int
	Grace     time.Duration // trial.Forever for no limit
	Schedules int
	RealTime  bool
	Proxies   []*relay.Relay // only with RealTime
}

// DefaultConfig returns the settings that apply when no option is given.
func DefaultConfig() Config { return Config{MaxRuns: 10_000, Grace: trial.Forever} }

// A Report says what an exploration did. testutil.Report describes its fields.
type Report struct {
	Runs     int
	Sites    []string
	Skipped  int
	Failures []Failure
}

// Explore explores scenario, and fails t if any run fails.
func Explore(t *testing.T, scenario trial.Scenario, config Config) Report {
	t.Helper()
	e := explore(t, scenario, config)
	e.reportFailures()
	return e.report
}

// Survey is like [Explore], but a run that fails does not fail t.
func Survey(t *testing.T, scenario trial.Scenario, config Config) Report {
	t.Helper()
	return explore(t, scenario, config).report
}

// maxLeakingRuns limits the runs that leave goroutines behind, since each of
// them makes every later goroutine dump slower. In real time, each also takes
// seconds to detect.
func (c Config) maxLeakingRuns() int {
	if c.RealTime {
		return 3
	}
	return 100
}

// An exploration is one call of Explore or Survey.
type exploration struct {
	// The goroutines of a run may use these fields.
	config   Config
	origin   *callsite.Frame // the user's call of Explore
	dir      callsite.Dir
	sites    sync.Map // caches the site of each *callsite.Frame
	coverage *coverage
	testName string

	checkedPackages sync.Map // the import paths that warnOfOutsideUse has seen

	// Only the test's goroutine uses these.
	t           *testing.T
	scenario    trial.Scenario
	trace       bool
	report      Report
	groups      []*failureGroup
	baseline    time.Duration // the real time of the longest untouched run
	leakingRuns int           // the runs that ended in a leak or a deadlock
	warm        bool          // there has been a run, and the last one did not cancel
	lastCancel  target        // that of the latest run that canceled
	stopReason  string        // why no more runs are made, or ""
}

func explore(t *testing.T, scenario trial.Scenario, config Config) *exploration {
	t.Helper()
	e := &exploration{
		config:   config,
		origin:   callsite.UserCaller(),
		dir:      callsite.TestDir(),
		coverage: newCoverage(),
		testName: t.Name(),
		t:        t,
		scenario: scenario,
		trace:    os.Getenv("BELAY_TRACE") != "",
	}
	defer await.Observe()()

	if text := os.Getenv(pointVariable); text != "" {
		e.replay(text)
	} else {
		e.search()
	}
	if err := e.coverage.save(); err != nil {
		t.Errorf("cannot save the cancellation coverage: %v", err)
	}
	return e
}

const noPointsMessage = `the scenario passed no await point, so nothing was canceled.
It must hand ctx to a Belay call that waits, to Point or Chunks, or to code that calls ctx.Done or ctx.Err.
Done and Err on a context derived from ctx are seen only under "belay test".
If it talks to a real server, use RealTime, or Through a Proxy.`

// search makes an untouched run for each schedule, and then cancels at the await
// points that those runs passed.
func (e *exploration) search() {
	e.t.Helper()
	var counts []siteCount
	if e.warmUp(); len(e.report.Failures) > 0 {
		return
	}
	seed := 0
	// At most half of the runs are untouched, so that some are left to cancel.
	for ; seed <= e.config.Schedules && e.stopReason == "" && (seed == 0 || seed < e.config.MaxRuns/2); seed++ {
		p, result := e.run(e.untouchedTarget(seed))
		switch {
		case result.Failure == nil && seed == 0 && result.Skipped:
			e.t.Skip(strings.TrimSpace(result.Log))
		case result.Failure == nil:
			counts = append(counts, p.points()...)
		case seed == 0:
			return // every other run would fail for the same reason
		}
	}
	if len(counts) == 0 && len(e.report.Failures) == 0 {
		switch {
		case seed == 0:
			e.t.Errorf("nothing was canceled: %s, and real time needs two runs to find the await points", e.stopReason)
		case len(e.report.Sites) > 0:
			e.failNothingCanceled(e.report.Sites)
		default:
			e.t.Error(noPointsMessage)
		}
		return
	}
	e.cancelAtEach(counts)
	if seed <= e.config.Schedules {
		e.t.Logf("skipped %s: %s", plural.Count(e.config.Schedules-seed+1, "schedule"), e.stopReason)
	}
}

// untouchedTarget returns the target of a run that does not cancel.
func (e *exploration) untouchedTarget(seed int) target {
	return target{site: e.siteOf(e.origin), phase: untouched, seed: seed}
}

// run makes one run and adds it to the report. The probe that it returns is
// detached, so what it observed can be read without its lock.
func (e *exploration) run(target target) (*probe, trial.Result) {
	e.t.Helper()
	if e.trace {
		fmt.Fprintf(os.Stderr, "%s: %s=%s\n", e.t.Name(), pointVariable, shell.Quote(target.String()))
	}
	tr := &trial.Trial{Scenario: e.scenario, Dir: e.dir, RealTime: e.config.RealTime}
	if target.phase != untouched {
		tr.Baseline = e.baseline
	}
	p := &probe{exploration: e, trial: tr, target: target}
	tr.Probe = p
	if len(e.config.Proxies) > 0 {
		var err error
		if p.traffic, err = observeTraffic(p); err != nil {
			e.t.Fatal(err)
		}
	}
	start := time.Now()
	result := tr.Run(e.t)
	p.detachFromOutside()

	e.report.Runs++
	if e.warm = !p.canceled; p.canceled {
		e.lastCancel = target
	}
	if target.phase == untouched {
		e.baseline = max(e.baseline, time.Since(start), 1)
	}
	for _, site := range p.sites {
		if !slices.Contains(e.report.Sites, site) {
			e.report.Sites = append(e.report.Sites, site)
		}
	}
	if f := result.Failure; f != nil {
		e.addFailure(p, result)
		if f.Kind == trial.Leak || f.Kind == trial.Deadlock {
			e.leakingRuns++
		}
	}
	switch {
	case tr.Abandoned():
		e.stopReason = "a run hung"
	case e.leakingRuns >= e.config.maxLeakingRuns():
		e.stopReason = "too many runs left goroutines behind"
	case e.report.Runs >= e.config.MaxRuns:
		e.stopReason = fmt.Sprintf("MaxRuns is %d", e.config.MaxRuns)
	}
	return p, result
}

// siteOf returns the file:line of f.
func (e *exploration) siteOf(f *callsite.Frame) string {
	site, ok := e.sites.Load(f)
	if !ok {
		site, _ = e.sites.LoadOrStore(f, e.dir.Position(f))
	}
	return site.(string)
}
