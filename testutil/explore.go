package testutil

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// Explore runs fn once untouched, and then twice for each await point that it
// passed, canceling ctx there: before the wait, and while it is parked. Each run
// is in virtual time, as in [Run]. t.Context() stays live until the cleanups,
// for resuming and checking.
//
// A Belay wait that parks but is served before virtual time moves gets a third
// run, which cancels it as it parks.
//
// A run fails on an assertion, a panic, a leak or a deadlock. Explore reports
// runs that fail alike once, with a command that replays one of them, and marks
// the test as failed. So it does if fn passes no await point, or passes them
// only in its first run.
//
// fn must assert only what holds wherever the cancel comes. To ask whether it
// came, use [context.Cause]: a call of ctx.Err is itself an await point.
//
//	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
//		q := stream.NewQueue[string](1)
//		if err := q.Send(ctx, "job"); err != nil {
//			require.NoError(t, q.Send(t.Context(), "job"))
//		}
//		assert.Equal(t, 1, q.Len())
//	})
func Explore(t *testing.T, fn Scenario, opts ...Option) Report {
	t.Helper()
	e := explore(t, "Explore", fn, opts)
	e.complain()
	return e.report
}

// Survey is [Explore], but the failures of runs are only returned. It is for
// showing that a scenario catches a bug. A scenario that passes no await point
// still fails the test, as does a data race.
func Survey(t *testing.T, fn Scenario, opts ...Option) Report {
	t.Helper()
	return explore(t, "Survey", fn, opts).report
}

// maxStuckRuns bounds the runs that leave goroutines behind for good, since each
// makes the next dump slower.
const maxStuckRuns = 100

// An exploration is one call of Explore or Survey. The goroutines of its trials
// use only origin, dir, positions, coverage and the options.
type exploration struct {
	options
	t         *testing.T
	scenario  Scenario
	origin    *frame // the user's call
	dir       directory
	positions sync.Map // of *frame to its site
	coverage  *coverage
	trace     bool

	report   Report
	findings []*finding
	usual    time.Duration // the real time of the longest untouched run
	stuck    int           // runs that ended in a leak or a deadlock
	halted   string        // why no more runs are made, or ""
}

func explore(t *testing.T, call string, fn Scenario, opts []Option) *exploration {
	t.Helper()
	arg.NotNil("testutil."+call, "fn", fn == nil)
	requireRealTime(call)
	e := &exploration{
		options:  options{maxRuns: 10_000, grace: forever},
		t:        t,
		scenario: fn,
		origin:   userCaller(),
		dir:      testDirectory(),
		coverage: newCoverage(),
		trace:    os.Getenv("BELAY_TRACE") != "",
	}
	for _, opt := range opts {
		arg.NotNil("testutil."+call, "an option", opt == nil)
		opt(&e.options)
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

func (e *exploration) search() {
	e.t.Helper()
	var tallies []tally
	seed := 0
	// Untouched runs get half of the budget at most, so that some are canceled.
	for ; seed <= e.schedules && e.halted == "" && (seed == 0 || seed < e.maxRuns/2); seed++ {
		p := e.try(point{site: e.site(e.origin), phase: untouched, seed: seed})
		switch {
		case p.trial.fault == nil && seed == 0 && p.trial.Skipped():
			e.t.Skip(strings.TrimSpace(p.trial.log.String()))
		case p.trial.fault == nil:
			for _, site := range p.sites {
				tallies = append(tallies, tally{site, seed, p.counts[site]})
				e.report.Skipped += p.counts[site]
			}
		case seed == 0:
			return // every other run would fail for the same reason
		}
	}
	if len(e.report.Sites) == 0 && len(e.report.Failures) == 0 {
		e.t.Error(noPoints)
		return
	}
	e.cancelEach(tallies)
	if seed <= e.schedules {
		e.t.Logf("skipped %s: %s", plural(e.schedules-seed+1, "schedule"), e.halted)
	}
}

// cancelEach makes the runs that cancel, and says what they left out.
func (e *exploration) cancelEach(tallies []tally) {
	e.t.Helper()
	reached := map[string]bool{} // by the sites that were aimed at
	for target := range spread(tallies) {
		if e.halted != "" {
			break
		}
		p := e.try(target)
		reached[target.site] = reached[target.site] || p.reached
		if target.phase == before {
			continue
		}
		if p.parks && !p.canceled && e.halted == "" {
			target.phase = parking
			e.try(target)
		}
		e.report.Skipped--
	}
	if e.report.Skipped > 0 {
		e.t.Logf("skipped %s, after %s: %s", plural(e.report.Skipped, "await point"), plural(e.report.Runs, "run"), e.halted)
	}
	missed := slices.DeleteFunc(slices.Sorted(maps.Keys(reached)), func(site string) bool { return reached[site] })
	switch {
	case len(missed) == 0:
	case len(missed) == len(reached) && len(e.report.Failures) == 0:
		e.t.Errorf("nothing was canceled: no later run came back to %s.\n%s", strings.Join(missed, ", "), sharedState)
	default:
		e.t.Logf("never canceled at %s: no later run came back there", strings.Join(missed, ", "))
	}
}

const sharedState = "The scenario runs many times, so it must make its own state, such as a cache or a sync.Once."

const noPoints = `the scenario passed no await point, so nothing was canceled.
It must hand ctx to a Belay call that waits, to Point or Chunks, or to code that calls ctx.Done or ctx.Err.
Done and Err on a context derived from ctx are seen only under "belay test".`

// replayed tells whether any exploration has found the point to replay. A test
// may hold several, of which the point belongs to one.
var replayed atomic.Bool

func (e *exploration) replay(text string) {
	e.t.Helper()
	target, err := parsePoint(text)
	if err != nil {
		e.t.Fatalf("%s: %v", pointVariable, err)
	}
	if p := e.try(target); p.reached || target.phase == untouched {
		replayed.Store(true)
	}
	e.t.Cleanup(func() {
		e.t.Helper()
		if !replayed.Load() {
			e.t.Errorf("%s: the scenario never reached %s; its sites are %s", pointVariable, target, strings.Join(e.report.Sites, " "))
		}
	})
}

// try makes one run and adds it to the report. The probe that it returns has
// stopped counting.
func (e *exploration) try(target point) *probe {
	if e.trace {
		fmt.Fprintf(os.Stderr, "%s: %s=%s\n", e.t.Name(), pointVariable, shellQuote(target.String()))
	}
	tr := &trial{dir: e.dir, scenario: e.scenario}
	if target.phase != untouched {
		tr.usual = e.usual
	}
	p := &probe{exploration: e, trial: tr, target: target}
	tr.probe = p
	start := time.Now()
	tr.run(e.t)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.detached, p.waiter = true, 0 // in case the scenario never returned

	e.report.Runs++
	if target.phase == untouched {
		e.usual = max(e.usual, time.Since(start), 1)
	}
	for _, site := range p.sites {
		if !slices.Contains(e.report.Sites, site) {
			e.report.Sites = append(e.report.Sites, site)
		}
	}
	if tr.fault != nil {
		e.addFailure(p)
		if tr.fault.kind == kindLeak || tr.fault.kind == kindDeadlock {
			e.stuck++
		}
	}
	switch {
	case tr.abandoned.Load():
		e.halted = "a run hung"
	case e.stuck >= maxStuckRuns:
		e.halted = "too many runs left goroutines behind"
	case e.report.Runs >= e.maxRuns:
		e.halted = fmt.Sprintf("MaxRuns is %d", e.maxRuns)
	}
	return p
}

// site returns the file:line of f.
func (e *exploration) site(f *frame) string {
	site, ok := e.positions.Load(f)
	if !ok {
		site, _ = e.positions.LoadOrStore(f, e.dir.position(f))
	}
	return site.(string)
}
