package testutil

// A trial involves three goroutines beside the scenario's own: the test's, which
// watches in real time; the one that calls synctest.Test; and the bubble's root,
// which watches in virtual time.
//
//  1. Only the bubble touches its channels, timers and contexts. From outside
//     that is fatal, so the watchdog speaks to it through atomics alone.
//  2. The root never calls synctest.Wait, because two at once panic and the
//     scenario may. It never runs the user's code, so that cannot block it.
//  3. A trial of the explorer that passes never dumps the goroutines, so its
//     cost does not depend on what else the process is doing.

import (
	"context"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/task"
)

const (
	// leakTime is the virtual time that goroutines get to end in.
	leakTime = time.Minute
	// forever is the virtual time after which a scenario counts as deadlocked.
	// The clock jumps there as soon as no other timer is left.
	forever = 200 * 365 * 24 * time.Hour
)

// A trial is one run of a scenario, in a bubble of its own.
type trial struct {
	recorder
	dir      directory
	scenario Scenario
	probe    *probe        // nil in Run
	usual    time.Duration // the real time that an untouched run took, if known

	stop context.CancelFunc // cancels the scenario's ctx; set before it starts

	bubble    atomic.Int64
	root      atomic.Int64 // goroutine ID
	clock     atomic.Int64 // at least so much virtual time has passed
	returned  atomic.Bool  // the scenario and its cleanups have
	abandoned atomic.Bool  // by the watchdog
}

// run returns when the bubble has ended, or has hung and been left behind.
func (tr *trial) run(t *testing.T) {
	tr.TB = t
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		pprof.SetGoroutineLabels(context.Background()) // not for NoLeaks to report again
		task.Guard(func() { synctest.Test(t, tr.supervise) }, tr.burst)
	}()
	tr.watch(ended)
	tr.close()
}

// burst handles synctest.Test not returning.
func (tr *trial) burst(recovered any) {
	if recovered == nil {
		// Test calls FailNow, and the race detector alone can have made it.
		tr.record(fault{kind: kindAssertion, message: "the race detector found a data race", likeness: "race"})
		return
	}
	if !strings.HasPrefix(fmt.Sprint(recovered), "deadlock:") {
		tr.record(fault{kind: kindPanic, message: fmt.Sprint("panic: ", recovered)})
		return
	}
	reported.addBubble(int(tr.bubble.Load()))
	if !tr.Failed() {
		tr.blameLeaks()
	}
}

// supervise is the root of the bubble.
func (tr *trial) supervise(*testing.T) {
	g := self()
	tr.bubble.Store(int64(g.bubble))
	tr.root.Store(int64(g.id))

	var ctx context.Context
	var endTest context.CancelFunc
	tr.ctx, endTest = context.WithCancel(context.WithValue(context.Background(), recorderKey{}, tr))
	ctx, tr.stop = context.WithCancel(context.Background())
	if tr.probe != nil {
		ctx = tr.probe.attach(ctx)
	}

	finished := tr.call(func() {
		if tr.probe != nil {
			defer tr.probe.detach()
		}
		tr.scenario(&tr.recorder, ctx)
	})
	endTest()
	if !finished {
		tr.stop() // frees what it can
	}
	tr.callAll(&tr.cleanups)
	tr.returned.Store(true)
	tr.wait(nil, leakTime)
	tr.callAll(&tr.checks)

	// The explorer leaves ctx as it is, and lets synctest find the leaks (3).
	if tr.probe == nil && !tr.Failed() {
		tr.blameLeaks()
	}
	if tr.probe == nil || tr.Failed() {
		tr.stop()
		tr.wait(nil, leakTime)
	}
}

func (tr *trial) callAll(list *[]func()) {
	for fn := tr.pop(list); fn != nil; fn = tr.pop(list) {
		tr.call(fn)
	}
}

// call runs the user's code on a goroutine of its own, and tells whether that ended.
func (tr *trial) call(fn func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		task.Guard(fn, tr.broke)
	}()
	if tr.wait(done, forever-time.Duration(tr.clock.Load())) {
		return true
	}
	tr.blame(kindDeadlock, "every goroutine is blocked, and nothing is left to wake them", tr.goroutines())
	tr.clock.Store(int64(forever - time.Hour)) // the clock has room for few more years
	return false
}

// wait tells whether done is closed within limit. It wakes at doubling intervals
// to show the watchdog that time passes, and to hear if it has given up.
func (tr *trial) wait(done <-chan struct{}, limit time.Duration) bool {
	defer tr.haltIfAbandoned()
	for step := time.Second; limit > 0 && !tr.abandoned.Load(); step *= 2 {
		step = min(step, limit)
		timer := time.NewTimer(step)
		select {
		case <-done:
			timer.Stop()
			return true
		case <-timer.C:
			limit -= step
			tr.clock.Add(int64(step))
		}
	}
	return false
}

// outside belongs to no bubble, and is never closed.
var outside = make(chan struct{})

// haltIfAbandoned blocks the root for good, in a way that stops the bubble's
// clock and so its tickers. To return would touch a test that may have ended.
func (tr *trial) haltIfAbandoned() {
	if tr.abandoned.Load() {
		<-outside
	}
}

// broke runs on top of the user's code that panicked or called Goexit.
func (tr *trial) broke(recovered any) {
	switch {
	case recovered != nil:
		calls := tr.dir.format(callers(0))
		message := fmt.Sprintf("panic: %v\n%s", recovered, strings.TrimSuffix(calls, "\n"))
		tr.record(fault{kind: kindPanic, message: message, likeness: calls})
	case !tr.Skipped():
		// After FailNow this is not the first fault.
		tr.record(fault{kind: kindPanic, message: "the scenario called runtime.Goexit"})
	}
}

// goroutines returns the scenario's.
func (tr *trial) goroutines() []goroutine {
	bubble, root := int(tr.bubble.Load()), int(tr.root.Load())
	all := allGoroutines()
	members := map[int]bool{}
	for _, g := range all {
		members[g.id] = g.bubble == bubble
	}
	// While a goroutine helps the garbage collector, its header names no bubble.
	for _, g := range all {
		if g.bubble == 0 && !g.durable() && members[g.parent()] {
			members[g.id] = true
		}
	}
	return slices.DeleteFunc(all, func(g goroutine) bool {
		return bubble == 0 || !members[g.id] || g.id == root ||
			strings.Contains(g.trace, "testing/synctest.Test(") ||
			strings.Contains(g.trace, "testing/synctest.testingSynctestTest(")
	})
}

func (tr *trial) blameLeaks() {
	left := tr.goroutines()
	if slices.ContainsFunc(left, func(g goroutine) bool { return !g.durable() }) && self().bubble != 0 {
		// These woke at the same instant as the root, and may be about to end.
		time.Sleep(time.Nanosecond)
		left = tr.goroutines()
	}
	if len(left) > 0 {
		tr.blame(kindLeak, "still there a virtual minute after the scenario returned", left)
	}
}

func (tr *trial) blame(kind, why string, guilty []goroutine) {
	stacks, likeness := tr.dir.describe(guilty)
	tr.record(fault{kind: kind, message: kind + ": " + why + ":\n" + stacks, likeness: likeness})
}

// others returns the scenario's goroutines but for the calling one.
func (tr *trial) others() []goroutine {
	id := self().id
	return slices.DeleteFunc(tr.goroutines(), func(g goroutine) bool { return g.id == id })
}
