package inject

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// How long the command waits before it draws a conclusion.
const (
	// firstPatience and replayPatience are how long a state must last, where the
	// runtime cannot prove that it is final. A replay is more patient, so that
	// slow cleanup is not reported, and only suspects pay for that.
	firstPatience  = 700 * time.Millisecond
	replayPatience = 5 * time.Second

	// settleTime is how long goroutines that a baseline leaves get to exit.
	settleTime = 100 * time.Millisecond

	// exitTime is how long TestMain gets to clean up after the test.
	exitTime = 5 * time.Second

	maxSnapshotInterval = 100 * time.Millisecond
)

// A test is one top-level test function.
type test struct {
	name   string
	binary *binary

	baseline *run // set once it has passed
}

// A run is one process that runs one test, and what was seen of it.
type run struct {
	*source
	test     *test
	plan     protocol.Plan
	patience time.Duration

	began, overdue, timedOut bool
	elapsed                  time.Duration // until the test finished
	result                   *protocol.Result
	choice                   *protocol.Choice
	returned, retried        *protocol.Outcome
	retrying, laterError     bool
	panics                   []protocol.Panic
	output                   string

	state   state  // as of the last snapshot
	fault   *fault // what the run showed, if anything
	wasSlow bool   // it looked faulty for longer than firstPatience
}

// passed reports whether the test finished without failing or panicking.
func (r *run) passed() bool {
	return r.result != nil && !r.result.Failed && !r.result.Skipped && !r.state.testAborted
}

// callFailed reports whether the test got an error from the chosen call.
func (r *run) callFailed() bool {
	if r.retrying {
		return r.retried != nil && r.retried.Failed
	}
	return r.returned != nil && r.returned.Failed
}

// A runner starts runs. It may be used by several goroutines at once.
type runner struct {
	*source
	workDir string
	env     []string
	args    func(test string) []string
	timeout time.Duration // of a baseline
}

// run runs t once. It watches for no longer than it takes to see a fault that
// isKnown, which may be nil, accepts. An error means that the process could not
// be started, or that ctx is done.
func (rn *runner) run(ctx context.Context, t *test, plan protocol.Plan, patience time.Duration, isKnown func(*fault) bool) (*run, error) {
	limit := rn.timeout
	if t.baseline != nil {
		plan.Overdue = t.baseline.elapsed*3/2 + settleTime
		limit = 3*t.baseline.elapsed + 2*patience + 10*time.Second
	}
	planText, err := json.Marshal(plan)
	if err != nil {
		return nil, err
	}
	// What a killed test leaves in its temporary directory is removed with this one.
	tmp, err := os.MkdirTemp(rn.workDir, "")
	if err != nil {
		return nil, err
	}
	defer removeAll(tmp)
	raceLog := tmp + ".race"

	// The timeout ends the process if this command has been killed.
	cmd := exec.Command(t.binary.path, slices.Concat([]string{"-test.timeout=" + (limit + time.Minute).String()}, rn.args(t.name))...)
	cmd.Dir = t.binary.dir
	cmd.Env = slices.Concat(cmd.Environ(), rn.env, []string{
		protocol.PlanVariable + "=" + string(planText),
		"TMPDIR=" + tmp, "TMP=" + tmp, "GOTMPDIR=" + tmp,
		"GORACE=" + os.Getenv("GORACE") + ` atexit_sleep_ms=0 halt_on_error=0 strip_path_prefix= log_path="` + raceLog + `"`,
	})
	p, err := startProcess(cmd, "BELAY_INJECT_RUN="+tmp)
	if err != nil {
		return nil, err
	}
	r := &run{source: rn.source, test: t, plan: plan, patience: patience}
	r.follow(ctx, p, limit, isKnown)
	r.output = p.kill()
	races, _ := os.ReadFile(raceLog + "." + strconv.Itoa(cmd.Process.Pid)) // it exists only after a race
	r.output += string(races)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.judge(string(races))
	return r, nil
}

// follow records the events of p, until it exits or there is no more to learn.
func (r *run) follow(ctx context.Context, p *process, limit time.Duration, isKnown func(*fault) bool) {
	var (
		start    = time.Now()
		deadline = time.NewTimer(limit)
		next     <-chan time.Time // when to ask for a snapshot
		interval = time.Millisecond
		watching bool
	)
	defer deadline.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-deadline.C:
			r.timedOut = r.result == nil
			return
		case <-next:
			p.requestSnapshot()
		case e, ok := <-p.events:
			if !ok {
				return
			}
			r.record(e)
			if e.Finished != nil {
				r.elapsed, interval = time.Since(start), time.Millisecond
				r.state.restartClock()
			}
			switch {
			case (e.Finished != nil || e.Overdue) && !watching:
				watching = true
				p.requestSnapshot()
			case e.Snapshot == nil:
			case !r.seenEnough(isKnown):
				interval = min(2*interval, maxSnapshotInterval)
				next = time.After(interval)
			case r.result == nil:
				return
			default:
				p.release()
				deadline.Reset(exitTime)
			}
		}
	}
}

func (r *run) record(e protocol.Event) {
	switch {
	case e.Began:
		r.began = true
	case e.Chosen != nil:
		r.choice = e.Chosen
	case e.Returned != nil:
		r.returned = e.Returned
	case e.Retrying:
		r.retrying = true
	case e.Retried != nil:
		r.retried = e.Retried
	case e.LaterError:
		r.laterError = true
	case e.Panic != nil:
		r.panics = append(r.panics, *e.Panic)
	case e.Overdue:
		r.overdue = true
	case e.Finished != nil:
		r.result = e.Finished
	case e.Snapshot != nil:
		r.update(e.Snapshot)
	}
}

// seenEnough reports whether more snapshots would change nothing. It sets r.fault
// if the state of the process shows one.
func (r *run) seenEnough(isKnown func(*fault) bool) bool {
	switch {
	case r.test.baseline == nil:
		return len(r.result.Reached) == 0 || r.state.age() >= settleTime ||
			len(r.state.open) == 0 && !slices.ContainsFunc(r.state.goroutines, (*goroutine).inModule)
	case r.choice == nil && r.result != nil:
		return true
	}
	if f := r.suspect(); f != nil {
		if f.isCertain || isKnown != nil && isKnown(f) {
			r.fault = f
		}
		r.wasSlow = r.state.age() > firstPatience
		return r.fault != nil || r.state.age() > 2*r.patience && f.kind != kindSpin // which needs many snapshots
	}
	if r.result == nil {
		// The test is waiting for something that the cancel rightly prevented, or is only slow.
		return r.state.testIsDeadlocked() && !r.mayChange() || r.state.idleTime() > r.patience
	}
	return !r.mayChange() || r.state.age() > r.patience
}

// judge looks for the faults that show in the output or in the test's result.
func (r *run) judge(races string) {
	if r.test.baseline == nil || r.choice == nil {
		return
	}
	for _, f := range []*fault{r.panicFault(), r.fault, r.raceFault(races), r.silentFault()} {
		if f != nil {
			r.fault = f
			return
		}
	}
}

// removeAll removes dir, even if a test has made parts of it read-only.
func removeAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir) // there is nothing more to try
}

// testEnvironment returns what every run adds to its environment.
func testEnvironment(goroot string) []string {
	return []string{
		// As with go test, a test that runs the go command gets the one that built it.
		"PATH=" + filepath.Join(goroot, "bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GODEBUG=" + strings.TrimPrefix(os.Getenv("GODEBUG")+",tracebacklabels=1", ","),
		"GOTRACEBACK=single",
	}
}
