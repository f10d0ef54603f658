// Package trial runs a scenario once, in a synctest bubble of its own, and
// reports whether it failed an assertion, panicked, leaked, deadlocked or hung.
// A trial in real time has no bubble, and is described in realtime.go.
//
// A trial in a bubble uses three goroutines in addition to the scenario's: the
// test's, which runs the watchdog in real time; the one that calls synctest.Test;
// and the supervisor, which is the bubble's first and waits in virtual time.
//
//  1. Only goroutines in the bubble use its channels, timers and contexts. Using
//     them from outside is a fatal error, so the watchdog and the supervisor
//     communicate through atomics.
//  2. The supervisor never calls synctest.Wait, because the scenario may, and two
//     concurrent calls panic. It never runs the user's code, so that code cannot
//     block it.
//  3. A trial that has a [Probe] and passes never dumps the goroutines, so its
//     cost does not depend on what else the process is doing.
package trial

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/explorer/leaks"
	"github.com/belay/belay/internal/stack"
	"github.com/belay/belay/internal/task"
)

const (
	// exitTimeout is the virtual time that goroutines have to exit, after the
	// scenario and its cleanups have returned.
	exitTimeout = time.Minute

	// Forever is the virtual time after which a scenario counts as deadlocked.
	// The clock jumps there as soon as no other timer is left.
	Forever = 200 * 365 * 24 * time.Hour
)

// A Scenario is the user's code that a trial runs.
type Scenario = func(t testing.TB, ctx context.Context)

// A Probe observes the await points of a trial. Its methods run in the bubble,
// if there is one.
type Probe interface {
	// Attach is called before the scenario starts. It returns the context to give
	// to the scenario, derived from ctx.
	Attach(ctx context.Context) context.Context

	// Detach is called when the scenario has ended, before its cleanups.
	Detach()
}

// A Trial is one run of a scenario. Set its exported fields, and then call Run
// once. The other methods may be called from any goroutine in the bubble.
type Trial struct {
	Scenario Scenario
	Dir      callsite.Dir
	Probe    Probe         // may be nil
	Output   io.Writer     // if not nil, receives the log instead of Result.Log
	Baseline time.Duration // the real time that the scenario usually takes; 0 if unknown
	RealTime bool          // run outside a bubble

	tb      recorder
	stop    context.CancelFunc // cancels the scenario's context; set before it starts
	tracker leaks.Tracker      // follows the scenario's goroutines in real time

	bubbleID     atomic.Int64
	supervisorID atomic.Int64
	elapsed      atomic.Int64 // a lower bound on the virtual time that has passed
	returned     atomic.Bool  // the scenario and its cleanups have returned
	abandoned    atomic.Bool  // the watchdog has given up
}

// Test runs scenario once as part of the test t, and then stops or skips t if
// the scenario failed or was skipped.
func Test(t *testing.T, scenario Scenario) {
	t.Helper()
	tr := &Trial{Scenario: scenario, Dir: callsite.TestDir(), Output: t.Output()}
	switch result := tr.Run(t); {
	case result.Failure != nil && result.Failure.Message != "":
		t.Fatal(result.Failure.Message)
	case result.Failure != nil:
		t.FailNow()
	case result.Skipped:
		t.SkipNow()
	}
}

// Run runs the scenario. It returns when the bubble has ended, or when the
// watchdog has abandoned it. Only a data race marks t as failed.
func (tr *Trial) Run(t *testing.T) Result {
	tr.tb.TB, tr.tb.output = t, tr.Output
	if tr.RealTime {
		tr.runInRealTime()
		return tr.tb.finish()
	}
	tr.ifAFatalErrorMentionsSynctestThenExploreWithRealTime(func() {
		leaks.Untrack() // the trial reports its own leaks
		task.Guard(func() { synctest.Test(t, tr.supervise) }, tr.onBubbleFailure)
	})
	return tr.tb.finish()
}

// Cancel cancels the scenario's context.
func (tr *Trial) Cancel() { tr.stop() }

// Abandoned reports whether the watchdog has given up on the trial. It may also
// be called from outside the bubble.
func (tr *Trial) Abandoned() bool { return tr.abandoned.Load() }

// onBubbleFailure is called if synctest.Test panics or calls runtime.Goexit.
func (tr *Trial) onBubbleFailure(recovered any) {
	if recovered == nil {
		// Test called FailNow. The scenario has no access to the bubble's own
		// testing.T, so only the race detector can have failed it.
		tr.tb.record(Failure{Kind: Assertion, Message: "the race detector found a data race", Signature: "race"})
		return
	}
	if !strings.HasPrefix(fmt.Sprint(recovered), "deadlock:") {
		tr.tb.record(Failure{Kind: Panic, Message: fmt.Sprint("panic: ", recovered)})
		return
	}
	leaks.MarkBubbleReported(int(tr.bubbleID.Load()))
	if !tr.tb.Failed() {
		tr.checkLeaks()
	}
}

// supervise runs the scenario, its cleanups and the final checks.
func (tr *Trial) supervise(*testing.T) {
	self := stack.Current()
	tr.bubbleID.Store(int64(self.Bubble))
	tr.supervisorID.Store(int64(self.ID))

	ctx, stopTestContext := tr.makeContexts()
	ended := tr.call(func() {
		if tr.Probe != nil {
			defer tr.Probe.Detach()
		}
		tr.Scenario(&tr.tb, ctx)
	})
	stopTestContext()
	if !ended {
		tr.stop() // lets some of the deadlocked goroutines exit
	}
	tr.callAll(&tr.tb.cleanups)
	tr.returned.Store(true)
	tr.wait(nil, exitTimeout)
	tr.callAll(&tr.tb.finalChecks)

	// With a probe, a trial that has passed so far leaves ctx as it is. Any leak
	// then makes synctest.Test panic, so there is no need for a dump here (3).
	if tr.Probe == nil && !tr.tb.Failed() {
		tr.checkLeaks()
	}
	if tr.Probe == nil || tr.tb.Failed() {
		tr.stop()
		tr.wait(nil, exitTimeout)
	}
}

// makeContexts returns the scenario's context, and the function that cancels its
// t.Context().
func (tr *Trial) makeContexts() (ctx context.Context, stopTestContext context.CancelFunc) {
	tr.tb.ctx, stopTestContext = context.WithCancel(context.WithValue(context.Background(), recorderKey{}, &tr.tb))
	ctx, tr.stop = context.WithCancel(context.Background())
	if tr.Probe != nil {
		ctx = tr.Probe.Attach(ctx)
	}
	return ctx, stopTestContext
}

// callAll calls the functions in list, the last first, including any that they add.
func (tr *Trial) callAll(list *[]func()) {
	for fn := tr.tb.pop(list); fn != nil; fn = tr.tb.pop(list) {
		tr.call(fn)
	}
}

// call runs the user's code on a new goroutine (2), and reports whether it
// ended. If it did not, call records a deadlock.
func (tr *Trial) call(fn func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if tr.RealTime {
			tr.tracker.Join()
		}
		task.Guard(fn, tr.onPanicOrGoexit)
	}()
	if tr.RealTime {
		return tr.waitInRealTime(done)
	}
	if tr.wait(done, Forever-time.Duration(tr.elapsed.Load())) {
		return true
	}
	tr.Fail(Deadlock, "every goroutine is blocked, and nothing is left to wake them", tr.goroutines())
	// The clock would overflow if it advanced by Forever again, so later calls
	// share one hour.
	tr.elapsed.Store(int64(Forever - time.Hour))
	return false
}

// wait reports whether done is closed within limit. It wakes at doubling
// intervals, to show the watchdog that virtual time is passing, and to see
// whether the watchdog has given up.
func (tr *Trial) wait(done <-chan struct{}, limit time.Duration) bool {
	defer tr.blockIfAbandoned()
	for step := time.Second; limit > 0 && !tr.Abandoned(); step *= 2 {
		step = min(step, limit)
		timer := time.NewTimer(step)
		select {
		case <-done:
			timer.Stop()
			return true
		case <-timer.C:
			limit -= step
			tr.elapsed.Add(int64(step))
		}
	}
	return false
}

// neverClosed belongs to no bubble, so a goroutine that waits for it keeps its
// bubble's clock from advancing.
var neverClosed = make(chan struct{})

// blockIfAbandoned blocks the supervisor of an abandoned trial forever, which
// also stops the bubble's tickers. If the supervisor returned instead,
// synctest.Test would use a testing.T whose test may have ended.
func (tr *Trial) blockIfAbandoned() {
	if tr.Abandoned() {
		<-neverClosed
	}
}

// onPanicOrGoexit is called if the user's code does not return. That code's
// frames are still on the stack.
func (tr *Trial) onPanicOrGoexit(recovered any) {
	switch {
	case recovered != nil:
		calls := tr.Dir.FormatStack(callsite.Callers(0))
		message := fmt.Sprintf("panic: %v\n%s", recovered, strings.TrimSuffix(calls, "\n"))
		tr.tb.record(Failure{Kind: Panic, Message: message, Signature: calls})
	case !tr.tb.Skipped():
		// If FailNow called Goexit, it has already recorded the failure that is kept.
		tr.tb.record(Failure{Kind: Panic, Message: "the scenario called runtime.Goexit"})
	}
}

// checkLeaks records a leak if any of the scenario's goroutines remains.
func (tr *Trial) checkLeaks() {
	remaining := tr.goroutines()
	if slices.ContainsFunc(remaining, func(g stack.Goroutine) bool { return !DurablyBlocked(g) }) && stack.Current().Bubble != 0 {
		// These woke at the same instant as the supervisor, and may be about to exit.
		time.Sleep(time.Nanosecond)
		remaining = tr.goroutines()
	}
	if len(remaining) > 0 {
		tr.Fail(Leak, "still there a virtual minute after the scenario returned", remaining)
	}
}
