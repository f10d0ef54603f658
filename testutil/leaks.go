package testutil

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/belay/belay/internal/arg"
)

// Main runs the package's tests and exits. If they pass and a goroutine is left,
// it prints that goroutine and fails the package. Call it from TestMain.
//
// It passes over the leaks that [Run], [Explore], [Survey] or [NoLeaks] has
// already reported. The options are goleak's.
func Main(m *testing.M, opts ...goleak.Option) {
	arg.NotNil("testutil.Main", "m", m == nil)
	status := exitStatus(m.Run())
	if status == 0 {
		opts = append(reported.ignored(), opts...)
	}
	goleak.VerifyTestMain(status, opts...)
}

// An exitStatus stands in for tests that have already run.
type exitStatus int

func (s exitStatus) Run() int { return int(s) }

// reported holds the leaks that a test has heard of.
var reported = leakRegister{bubbles: map[int]bool{}, entries: map[string]int{}}

type leakRegister struct {
	mu      sync.Mutex
	bubbles map[int]bool
	entries map[string]int // outside bubbles: how many, by entry function
}

func (r *leakRegister) addBubble(id int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.bubbles[id] = id != 0
}

func (r *leakRegister) addEntry(function string, n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries[function] += n
}

// ignored returns options that hide the reported leaks. goleak can ignore only
// by function, so a function stays visible if it also runs on a goroutine that
// nobody reported.
func (r *leakRegister) ignored() (opts []goleak.Option) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.bubbles)+len(r.entries) == 0 {
		return nil
	}
	eventually(func() (clear bool) {
		known, others := map[string]bool{}, map[string]int{}
		for _, g := range allGoroutines() {
			entry := g.entry()
			if !r.bubbles[g.bubble] {
				others[entry]++
			}
			if r.bubbles[g.bubble] || r.entries[entry] > 0 {
				known[entry] = true
			}
		}
		opts = nil
		for entry := range known {
			if others[entry] <= r.entries[entry] {
				opts = append(opts, goleak.IgnoreAnyFunction(entry))
			}
		}
		return len(opts) == len(known)
	})
	return opts
}

// exitTime is how long, in real time, a goroutine may take to end.
const exitTime = 2 * time.Second

// eventually tries ok until it holds or exitTime has passed.
func eventually(ok func() bool) bool {
	for pause := 100 * time.Microsecond; !ok(); pause *= 2 {
		if pause > exitTime {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

const leakLabel = "belay.test"

var leakChecks atomic.Int64

// NoLeaks fails the test if a goroutine that it started, directly or not, is
// still there a few seconds after the test and its cleanups have returned. Call
// it first, on the test's own goroutine, in a test with real I/O. Other tests
// are better off in [Run].
//
// It blames no parallel sibling: it follows goroutines by a profiler label,
// which a go statement passes on. So it misses those that a timer starts, as in
// [time.AfterFunc], or that replace their labels. [Main] catches these.
func NoLeaks(t testing.TB) {
	t.Helper()
	if self().bubble != 0 {
		return // the bubble has a check of its own
	}
	id, dir := strconv.FormatInt(leakChecks.Add(1), 10), testDirectory()
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels(leakLabel, id)))
	t.Cleanup(func() {
		t.Helper()
		pprof.SetGoroutineLabels(context.Background())
		var leaks []cohort
		if eventually(func() bool { leaks = labeled(id); return len(leaks) == 0 }) {
			return
		}
		var b strings.Builder
		for _, c := range leaks {
			reported.addEntry(c.calls.entry(), c.size)
			fmt.Fprintf(&b, "%s:\n%s", plural(c.size, "goroutine"), dir.format(c.calls))
		}
		t.Errorf("leak: still there after the test ended:\n%s", strings.TrimSuffix(b.String(), "\n"))
	})
}

// A cohort is some goroutines with the same stack.
type cohort struct {
	size  int
	calls stack
}

// labeled reads the goroutine profile, whose entries look like this:
//
//	2 @ 0x47d32e 0x41a3c5
//	# labels: {"belay.test":"1"}
//	#	0x5f1a18	main.work+0x18	/src/main.go:12
func labeled(id string) (found []cohort) {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	_, entries, _ := strings.Cut(profile.String(), "\n")
	label := fmt.Sprintf("%q:%q", leakLabel, id)
	for entry := range strings.SplitSeq(entries, "\n\n") {
		// The first signal.Notify starts a goroutine that serves the whole process.
		if !strings.Contains(entry, label) || strings.Contains(entry, "\tos/signal.loop+") {
			continue
		}
		c := cohort{size: leadingNumber(entry)}
		for line := range strings.SplitSeq(entry, "\n") {
			if fields := strings.FieldsFunc(line, func(r rune) bool { return r == '\t' }); len(fields) == 4 {
				function, _, _ := strings.Cut(fields[2], "+0x")
				colon := strings.LastIndexByte(fields[3], ':')
				c.calls = append(c.calls, newFrame(function, fields[3][:max(colon, 0)], leadingNumber(fields[3][colon+1:])))
			}
		}
		if len(c.calls) > 0 { // or else it is the runtime's own
			found = append(found, c)
		}
	}
	return found
}
