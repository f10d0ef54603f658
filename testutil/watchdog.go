package testutil

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// patience is how long, in real time, a bubble may seem to get nowhere.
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

// looks is how many times the watchdog looks within its patience. It counts
// looks, not time, so a process that was suspended is not taken for hung.
const looks = 12

// watch returns when ended is closed, or when it has recorded why it never will be.
func (tr *trial) watch(ended <-chan struct{}) {
	ticker := time.NewTicker(patience() / looks)
	defer ticker.Stop()
	w := watchdog{seen: map[int]bool{}}
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
		if kind, why, guilty := w.look(tr); kind != "" {
			tr.blame(kind, why, guilty)
			reported.addBubble(int(tr.bubble.Load()))
			tr.abandoned.Store(true)
			return
		}
	}
}

// A watchdog compares looks at a bubble. It cannot tell slow from endless, so it
// takes any goroutine that starts or ends for progress, though it tires of those
// that last for only one look.
type watchdog struct {
	seen  map[int]bool // the goroutines that an earlier look found blocked
	clock int64        // the trial's, when regulars last changed

	cast     streak // which goroutines there are
	regulars streak // those of them that were there before
	scene    streak // where each is, if all are blocked
}

// A streak counts the looks for which something has stayed the same.
type streak struct {
	what  string
	looks int
}

func (s *streak) note(what string) {
	if s.looks++; what != s.what {
		*s = streak{what: what}
	}
}

const patienceHint = " (if it only needs more real time, set BELAY_PATIENCE=1m)"

func (w *watchdog) look(tr *trial) (kind, why string, guilty []goroutine) {
	all := tr.goroutines()
	var cast, regulars, scene strings.Builder
	var stuck, busy []goroutine
	for _, g := range all {
		fmt.Fprintln(&cast, g.id)
		if w.seen[g.id] {
			fmt.Fprintln(&regulars, g.id)
		}
		w.seen[g.id] = w.seen[g.id] || g.durable()
		fmt.Fprintln(&scene, g.id, g.state, g.trace)
		if g.obstacle() != "" {
			stuck = append(stuck, g)
		} else if !g.durable() {
			busy = append(busy, g)
		}
	}
	w.cast.note(cast.String())
	if w.scene.note(scene.String()); len(busy) > 0 {
		w.scene = streak{}
	}
	if w.regulars.note(regulars.String()); w.regulars.looks == 0 {
		w.clock = tr.clock.Load()
	}

	if len(stuck) > 0 && w.scene.looks >= looks {
		return kindDeadlock, explainObstacles(stuck), append(stuck, lockHolders(stuck, all)...)
	}
	// Nothing is known of how long a first run should take, so it gets longer.
	ticking := tr.clock.Load() > w.clock
	limit := looks
	switch {
	case tr.usual > 0:
		limit += int(20 * looks * tr.usual / patience())
	case tr.returned.Load():
	case ticking && tr.clock.Load() > int64(time.Hour):
		limit *= 2
	case ticking:
		limit *= 4
	default:
		limit *= 20
	}
	switch {
	case len(all) == 0, w.cast.looks < limit && w.regulars.looks < 4*limit:
		return "", "", nil
	case tr.returned.Load():
		return kindLeak, "still busy after the scenario returned", all
	case ticking || len(busy) == 0:
		return kindDeadlock, "a ticker or a loop of sleeps keeps virtual time running, but the scenario does not return" + patienceHint, all
	}
	return kindSlow, "a goroutine spins without ever blocking" + patienceHint, busy
}

func explainObstacles(stuck []goroutine) string {
	var obstacles []string
	for _, g := range stuck {
		obstacles = append(obstacles, g.obstacle())
	}
	slices.Sort(obstacles)
	obstacles = slices.Compact(obstacles)
	why := "virtual time stands still while a goroutine waits for " + strings.Join(obstacles, " or ")
	if slices.Contains(obstacles, "a mutex") {
		why += "; a lock that is held across a wait must be a cancel.Mutex"
	}
	if slices.Contains(obstacles, "real I/O") {
		why += "; use NewListener, Chunks or io.Pipe, or test in real time under NoLeaks"
	}
	return why
}

// lockHolders returns the goroutines that may hold a mutex that stuck waits for.
func lockHolders(stuck, all []goroutine) []goroutine {
	if !slices.ContainsFunc(stuck, func(g goroutine) bool { return g.obstacle() == "a mutex" }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(g goroutine) bool { return !g.durable() })
}
