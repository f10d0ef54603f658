// Package agent is the part of "belay inject" that runs in a test process.
//
// The command adds this package's source to the user's module through an overlay,
// and rewrites the user's code to call it. So it imports only the standard
// library. It makes no judgments: it carries out a [protocol.Plan] and reports.
//
// The agent must not change what a test sees. It has no goroutine while the test
// is running on time, because tests check for leaks. Outside a baseline, it
// synchronizes only at the chosen await point, because synchronization hides data
// races from the race detector.
package agent

import (
	"encoding/json"
	"os"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// These variables do not change after init.
var (
	active           bool // there is a plan; a process that a test starts has none
	plan             protocol.Plan
	requests, events *os.File
)

func init() {
	text := os.Getenv(protocol.PlanVariable)
	if text == "" {
		return
	}
	check(os.Unsetenv(protocol.PlanVariable))
	check(json.Unmarshal([]byte(text), &plan))
	null, err := os.Open(os.DevNull)
	check(err)
	active, requests, events = true, os.Stdin, os.Stdout
	os.Stdin, os.Stdout = null, os.Stderr
	if plan.Overdue > 0 {
		time.AfterFunc(plan.Overdue, func() {
			emit(protocol.Event{Overdue: true})
			answerRequests()
		})
	}
}

func check(err error) {
	if err != nil {
		panic("belay inject: " + err.Error())
	}
}

// emit writes e on a line of its own. It uses a single Write, because a package
// that was initialized earlier may still write to the same file.
func emit(e protocol.Event) {
	text, err := json.Marshal(e)
	check(err)
	_, err = events.WriteString("\n" + protocol.EventPrefix + string(text) + "\n")
	check(err)
}

// T is the part of [testing.T] that the agent uses.
type T interface {
	Cleanup(func())
	Failed() bool
	Skipped() bool
}

var (
	test     atomic.Pointer[T]
	finished atomic.Bool
)

// Begin is called at the start of each test function. The first call holds the
// process after that test's last cleanup, until the command has seen enough.
func Begin(t T) {
	if !active || !test.CompareAndSwap(nil, &t) {
		return
	}
	emit(protocol.Event{Began: true})
	t.Cleanup(func() {
		finished.Store(true)
		emit(protocol.Event{Finished: &protocol.Result{Failed: t.Failed(), Skipped: t.Skipped(), Reached: reached.list()}})
		answerRequests()
	})
}

func testFailed() bool {
	t := test.Load()
	return t != nil && (*t).Failed()
}

var answering sync.Once

// answerRequests returns when the command has no more requests.
func answerRequests() {
	answering.Do(func() {
		for {
			if _, err := requests.Read(make([]byte, 1)); err != nil {
				break
			}
			emit(protocol.Event{Snapshot: snapshot()})
		}
		if !finished.Load() {
			os.Exit(1) // the command is gone, and nobody else would stop this test
		}
	})
}

func snapshot() *protocol.Snapshot {
	// This profile runs a garbage collection that marks each goroutine that nothing
	// can wake, and then prints all goroutines.
	var dump strings.Builder
	check(pprof.Lookup("goroutineleak").WriteTo(&dump, 2))
	return &protocol.Snapshot{Goroutines: dump.String(), Open: opened.list(), Failed: testFailed()}
}
