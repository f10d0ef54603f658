package inject

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// maxRejections is how often a fault may fail its confirmation before further
// sightings of it are passed over.
const maxRejections = 3

// A search decides which runs to make, and collects what they show. Only the
// goroutine in [search.run] uses its fields, except for status.
type search struct {
	*runner
	opts   *options
	status *atomic.Pointer[func() string]

	untested []*test // those whose baseline has yet to start
	targets  []*target
	bySite   map[string]*target

	suspects   []*run // those whose fault has yet to be confirmed
	confirming []*run
	rejected   []*fault
	found      []*run

	wasCutShort         bool // a run was killed because the budget was spent, or by an interrupt
	selected            int  // how many tests there are
	testCount, runCount int
	skipped             []skip
	unrepeatable        []*run
}

// A target is an await point that some test reaches.
type target struct {
	*site
	routes   []route
	trials   []trial // nil if routes has changed since they were listed
	tried    map[trial]bool
	canceled int // how many runs have canceled here
	running  int
}

// A skip is a test or a package that could not be used.
type skip struct{ name, reason string }

// A job is the work of one worker. It returns a function that records its result,
// which is called on the search's own goroutine.
type job func() (record func(), err error)

// run returns when there is nothing more to try, or the budget is spent, or ctx is
// done. Faults that were seen within the budget are still confirmed after it.
func (s *search) run(ctx context.Context) (err error) {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	budgeted, stop := context.WithTimeout(ctx, s.opts.budget)
	defer stop()

	type result struct {
		record func()
		err    error
	}
	results := make(chan result)
	for running := 0; ; running-- {
		for ; running < s.opts.workers && ctx.Err() == nil; running++ {
			j := s.next(ctx, budgeted)
			if j == nil {
				break
			}
			go func() {
				record, err := j()
				results <- result{record, err}
			}()
		}
		if running == 0 {
			return err
		}
		s.showStatus(budgeted)
		switch r := <-results; {
		case r.err == nil:
			r.record()
		case budgeted.Err() == nil:
			err = r.err
			abort()
		default:
			s.wasCutShort = true
		}
	}
}

// next returns the most urgent job, or nil. Every await point gets one cancel,
// and every test its baseline, before any await point gets two.
func (s *search) next(ctx, budgeted context.Context) job {
	if r := s.nextSuspect(); r != nil {
		return s.confirmJob(ctx, r)
	}
	if budgeted.Err() != nil || s.opts.replay != nil && len(s.found)+len(s.confirming) > 0 {
		return nil
	}
	t, tr := s.nextTrial()
	if len(s.untested) > 0 && (t == nil || s.cancelCount(t) > 0) {
		test := s.untested[0]
		s.untested = s.untested[1:]
		return s.baselineJob(budgeted, test)
	}
	if t != nil {
		return s.trialJob(budgeted, t, tr)
	}
	return nil
}

// cancelCount returns how many cancels t has had. The await points of tests and fakes
// start one behind those of the module.
func (s *search) cancelCount(t *target) int {
	if s.fileOwner(t.file) != moduleCode {
		return t.canceled + t.running + 1
	}
	return t.canceled + t.running
}

// nextTrial returns an untried run of the target that has had the fewest cancels.
func (s *search) nextTrial() (best *target, next trial) {
	for _, t := range s.targets {
		if best != nil && s.cancelCount(t) >= s.cancelCount(best) {
			continue
		}
		if t.trials == nil {
			t.trials = s.listTrials(t)
		}
		if i := slices.IndexFunc(t.trials, func(tr trial) bool { return !t.tried[tr] }); i >= 0 {
			best, next = t, t.trials[i]
		}
	}
	return best, next
}

// listTrials returns the runs for t. With -replay, they are repeats of one run.
func (s *search) listTrials(t *target) (trials []trial) {
	p := s.opts.replay
	if p == nil {
		return s.trials(t.routes)
	}
	trials = []trial{}
	for i := 0; i < 3*replayAttempts && t.name == p.site; i++ {
		trials = append(trials, trial{t.routes[0].test, *p, i})
	}
	return trials
}

func (s *search) baselineJob(ctx context.Context, t *test) job {
	return func() (func(), error) {
		r, err := s.baseline(ctx, t)
		return func() {
			if r.matchedNoTest() {
				s.selected-- // -skip leaves it out
				return
			}
			s.testCount++
			if reason := r.whyUnusable(); reason != "" {
				s.skipped = append(s.skipped, skip{t.binary.qualify(t.name), reason})
				return
			}
			t.baseline = r
			for _, reach := range r.result.Reached {
				s.addRoute(route{t, reach})
			}
		}, err
	}
}

func (s *search) addRoute(r route) {
	site := s.sites[r.Site]
	if site == nil || s.entries[r.Call] == nil {
		return
	}
	t := s.bySite[r.Site]
	if t == nil {
		t = &target{site: site, tried: map[trial]bool{}}
		s.bySite[r.Site] = t
		if s.opts.shard.has(site) {
			s.targets = append(s.targets, t)
		}
	}
	t.routes, t.trials = append(t.routes, r), nil
}

func (s *search) trialJob(ctx context.Context, t *target, tr trial) job {
	t.tried[tr] = true
	t.running++
	isKnown := s.known()
	return func() (func(), error) {
		r, err := s.runner.run(ctx, tr.test, tr.point.plan(s.opts.retry), firstPatience, isKnown)
		return func() {
			t.running--
			s.runCount++
			if r.choice != nil {
				t.canceled++
			}
			switch {
			case r.fault != nil:
				s.suspects = append(s.suspects, r)
			case s.opts.failures && r.retrying && !r.passed():
				s.unrepeatable = append(s.unrepeatable, r)
			}
		}, err
	}
}

// known returns a function that reports whether a fault needs no more attention,
// as of now. Any goroutine may call it.
func (s *search) known() func(*fault) bool {
	found, rejected := slices.Clone(s.found), slices.Clone(s.rejected)
	return func(f *fault) bool {
		rejections := 0
		for _, old := range rejected {
			if old.kind == f.kind && old.at == f.at {
				rejections++
			}
		}
		return rejections >= maxRejections || slices.ContainsFunc(found, func(r *run) bool { return r.fault.covers(f) })
	}
}

// nextSuspect removes and returns a run whose fault is neither known nor being
// confirmed, or returns nil.
func (s *search) nextSuspect() *run {
	isKnown := s.known()
	s.suspects = slices.DeleteFunc(s.suspects, func(r *run) bool { return !r.fault.isCertain || isKnown(r.fault) })
	for i, r := range s.suspects {
		if !slices.ContainsFunc(s.confirming, func(other *run) bool { return other.fault.overlaps(r.fault) }) {
			s.suspects = slices.Delete(s.suspects, i, i+1)
			return r
		}
	}
	return nil
}

func (s *search) confirmJob(ctx context.Context, first *run) job {
	s.confirming = append(s.confirming, first)
	return func() (func(), error) {
		r, err := s.confirm(ctx, first)
		return func() {
			s.confirming = slices.DeleteFunc(s.confirming, func(other *run) bool { return other == first })
			if r == nil {
				s.rejected = append(s.rejected, first.fault)
				return
			}
			r.fault.places = slices.Concat(r.fault.places, first.fault.places)
			if !s.known()(r.fault) {
				s.found = append(slices.DeleteFunc(s.found, func(old *run) bool { return r.fault.overlaps(old.fault) }), r)
			}
		}, err
	}
}

func (s *search) showStatus(budgeted context.Context) {
	canceled := 0
	for _, t := range s.targets {
		canceled += min(t.canceled, 1)
	}
	text := fmt.Sprintf("%d tests, %d/%d points, %d runs, %d found", s.testCount, canceled, len(s.targets), s.runCount, len(s.found))
	deadline, _ := budgeted.Deadline()
	s.status.Store(new(func() string {
		if left := time.Until(deadline); left > 0 {
			return fmt.Sprintf("%s, %v left", text, left.Round(time.Second))
		}
		return text + ", confirming"
	}))
}
