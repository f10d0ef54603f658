package trial

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/explorer/leaks"
	"github.com/belay/belay/internal/stack"
)

// patience returns how long, in real time, a bubble may be stuck before it counts
// as hung. The limits for a bubble that stays busy are multiples of it.
var patience = sync.OnceValue(func() time.Duration {
	text := os.Getenv("BELAY_PATIENCE")
	if text == "" {
		return 3 * time.Second
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		panic(fmt.Sprintf("testutil: BELAY_PATIENCE must be a positive duration such as 30s, not %q", text))
	}
	return d
})

// samplesPerPatience is how many times the watchdog samples the bubble in that
// time. It counts samples instead of reading the clock, so that a process which
// was suspended does not appear to have hung.
const samplesPerPatience = 12

// watch returns when ended is closed, or when it has recorded why the trial hung
// and has abandoned it.
func (tr *Trial) watch(ended <-chan struct{}) {
	ticker := time.NewTicker(patience() / samplesPerPatience)
	defer ticker.Stop()
	w := watchdog{trial: tr, seenBlocked: map[int]bool{}}
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		if kind, reason, responsible := w.check(); kind != "" {
			tr.Fail(kind, reason, responsible)
			leaks.MarkBubbleReported(int(tr.bubbleID.Load()))
			tr.abandoned.Store(true)
			return
		}
	}
}

// A watchdog compares successive samples of a bubble's goroutines. It cannot
// tell slow work from endless work, so it counts any goroutine that starts or
// exits as progress. Goroutines that come and go between two samples, as those of
// a repeating timer do, only extend its limit to four times the usual.
type watchdog struct {
	trial       *Trial
	seenBlocked map[int]bool // the goroutines that an earlier sample found durably blocked

	allIDs       repeatCounter // which goroutines exist
	longLivedIDs repeatCounter // which of those are in seenBlocked
	stacks       repeatCounter // where each one is, as long as all are blocked

	elapsedAtChange int64 // the trial's virtual time when longLivedIDs last changed
}

// A repeatCounter counts how many samples in a row have repeated a value.
type repeatCounter struct {
	value   string
	repeats int
}

func (c *repeatCounter) observe(value string) {
	if c.repeats++; value != c.value {
		*c = repeatCounter{value: value}
	}
}

const patienceHint = " (if it only needs more real time, set BELAY_PATIENCE=1m)"

// check takes a sample. If the trial has hung, check returns the arguments for
// [Trial.Fail]. Otherwise kind is empty.
func (w *watchdog) check() (kind Kind, reason string, responsible []stack.Goroutine) {
	all := w.trial.goroutines()
	stuck, busy := w.observe(all)
	if len(stuck) > 0 && w.stacks.repeats >= samplesPerPatience {
		return Deadlock, explainExternalWaits(stuck), append(stuck, possibleLockHolders(stuck, all)...)
	}

	clockAdvances := w.trial.elapsed.Load() > w.elapsedAtChange
	limit := w.sampleLimit(clockAdvances)
	switch {
	case len(all) == 0, w.allIDs.repeats < limit && w.longLivedIDs.repeats < 4*limit:
		return "", "", nil
	case w.trial.returned.Load():
		return Leak, "still busy after the scenario returned", all
	case clockAdvances || len(busy) == 0:
		return Deadlock, "a ticker or a loop of sleeps keeps virtual time running, but the scenario does not return" + patienceHint, all
	}
	return Slow, "a goroutine spins without ever blocking" + patienceHint, busy
}

// observe updates the counters with one sample. It returns the goroutines that
// are externally blocked, and those that are not blocked at all.
func (w *watchdog) observe(all []stack.Goroutine) (stuck, busy []stack.Goroutine) {
	var allIDs, longLivedIDs, stacks strings.Builder
	for _, g := range all {
		fmt.Fprintln(&allIDs, g.ID)
		if w.seenBlocked[g.ID] {
			fmt.Fprintln(&longLivedIDs, g.ID)
		}
		w.seenBlocked[g.ID] = w.seenBlocked[g.ID] || DurablyBlocked(g)
		// The header is left out, because it says for how many minutes g has waited.
		_, frames, _ := strings.Cut(g.Trace, "\n")
		fmt.Fprintln(&stacks, g.ID, g.State, frames)
		if ExternallyBlocked(g) {
			stuck = append(stuck, g)
		} else if !DurablyBlocked(g) {
			busy = append(busy, g)
		}
	}
	w.allIDs.observe(allIDs.String())
	if w.stacks.observe(stacks.String()); len(busy) > 0 {
		w.stacks = repeatCounter{}
	}
	if w.longLivedIDs.observe(longLivedIDs.String()); w.longLivedIDs.repeats == 0 {
		w.elapsedAtChange = w.trial.elapsed.Load()
	}
	return stuck, busy
}

// sampleLimit returns for how many samples a busy bubble may keep the same
// goroutines. Without a baseline, nothing says how long the scenario should
// take, so it gets longer: longest if virtual time does not advance, since real
// computation looks like that too.
func (w *watchdog) sampleLimit(clockAdvances bool) int {
	switch tr := w.trial; {
	case tr.Baseline > 0:
		return samplesPerPatience + int(20*samplesPerPatience*tr.Baseline/patience())
	case tr.returned.Load():
		return samplesPerPatience
	case clockAdvances && tr.elapsed.Load() > int64(time.Hour):
		return 2 * samplesPerPatience
	case clockAdvances:
		return 4 * samplesPerPatience
	}
	return 20 * samplesPerPatience
}

// explainExternalWaits says what the stuck goroutines wait for, and how to avoid it.
func explainExternalWaits(stuck []stack.Goroutine) string {
	var waits []string
	for _, g := range stuck {
		waits = append(waits, externalWait(g))
	}
	slices.Sort(waits)
	waits = slices.Compact(waits)
	reason := "virtual time stands still while a goroutine waits for " + strings.Join(waits, " or ")
	if slices.Contains(waits, waitMutex) {
		reason += "; a lock that is held across a wait must be a cancel.Mutex"
	}
	if slices.Contains(waits, waitIO) {
		reason += "; use NewListener, Chunks or io.Pipe, or explore with RealTime"
	} else if slices.Contains(waits, waitChannel) || slices.Contains(waits, waitWaitGroup) {
		reason += "; make it inside the scenario, or explore with RealTime"
	}
	return reason
}

// possibleLockHolders returns the goroutines that may hold a mutex which one of
// the stuck goroutines waits for.
func possibleLockHolders(stuck, all []stack.Goroutine) []stack.Goroutine {
	if !slices.ContainsFunc(stuck, func(g stack.Goroutine) bool { return externalWait(g) == waitMutex }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(g stack.Goroutine) bool { return !DurablyBlocked(g) })
}
