package soak

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/inspect"
	"github.com/belay/belay/testutil"
)

var (
	soakDuration = flag.Duration("soak", 3*time.Second, "how long TestSoak runs")
	waits        = flag.Int("waits", 0, "run TestSoak until this many waits have been canceled, and not for a time")
	seed         = flag.Uint64("seed", 0, "the seed of TestSoak; 0 picks one")
	only         = flag.String("only", "", "the one scenario that TestSoak runs")
)

const (
	rounds = 9 // the heap is measured after each, with nothing running

	// maxGrowth allows for memory that grows only up to a limit: buffers, stacks and
	// idle connections.
	maxGrowth = 2 << 20

	// hangTimeout is a limit in real time. Its only purpose is to turn a hang into a
	// failure.
	hangTimeout = time.Minute
)

// workers returns how many episodes run at a time. An episode mostly sleeps, so it
// takes many to keep the processors busy through a long run.
func workers() int {
	if *waits > 0 {
		return 64
	}
	return 8
}

type scenario = func(context.Context, *episode)

var scenarios = map[string]scenario{
	"frames":      frames,
	"relay":       relay,
	"deadline":    ownDeadline,
	"queues":      repeated(queues),
	"pipeline":    repeated(pipeline),
	"tasks":       repeated(tasks),
	"fanout":      repeated(fanout),
	"shared":      repeated(flightAndMutex),
	"loop":        repeated(eventLoop),
	"web":         webRequests,
	"retry":       repeated(retries),
	"reasons":     repeated(reasons),
	"forget":      repeated(forgetting),
	"blocking":    repeated(blockingSource),
	"subscribers": repeated(subscribers),
	"resize":      repeated(resizing),
	"service":     repeated(lifecycle),
	"drain":       draining,
	"inspect":     inspected,
}

// repeated runs fn several times in each episode. It is for the scenarios that are
// quick because they open no connection.
func repeated(fn scenario) scenario {
	return func(ctx context.Context, e *episode) {
		for range 5 {
			fn(ctx, e)
		}
	}
}

func TestMain(m *testing.M) { testutil.Main(m) }

func TestSoak(t *testing.T) {
	chosen := scenarios
	if *only != "" {
		require.Contains(t, slices.Sorted(maps.Keys(scenarios)), *only)
		chosen = map[string]scenario{*only: scenarios[*only]}
	}
	length := forTime(*soakDuration)
	if *waits > 0 {
		require.Empty(t, *only, "-waits needs all the scenarios, since some cancel no wait")
		length = forCanceledWaits(*waits)
	}
	s := *seed
	if s == 0 {
		s = rand.Uint64()
	}
	t.Logf("seed %d", s)
	report, err := soak(s, length, chosen)
	t.Log(report)
	require.NoError(t, err)
}

func TestEachCheckCanFail(t *testing.T) {
	var kept [][]byte
	var listeners []net.Listener
	var stuck sync.WaitGroup
	release := make(chan struct{})
	defer func() {
		close(release)
		stuck.Wait()
		for _, l := range listeners {
			_ = l.Close()
		}
	}()

	var mu sync.Mutex
	_, err := soak(1, forTime(0), map[string]scenario{"faulty": func(_ context.Context, e *episode) {
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, make([]byte, maxGrowth/workers()))
		if len(kept) == rounds*workers() {
			stuck.Go(func() { <-release })
			listeners = append(listeners, listen())
			l := e.ledger("value")
			l.open(1)
			l.close(l.open(2))
			l.close(2)
		}
	}})
	for _, want := range []string{"value 1 was lost", "value 2 was repeated", "goroutines are left", "the heap grew"} {
		assert.ErrorContains(t, err, want)
	}
	if countDescriptors() > 0 {
		assert.ErrorContains(t, err, "1 descriptors are left")
	}
}

func TestARunForACountReachesIt(t *testing.T) {
	var canceled atomic.Int64
	_, err := soak(1, forCanceledWaits(1000), map[string]scenario{"counted": func(_ context.Context, e *episode) {
		canceled.Add(1)
		e.count(canceledWaits, 1)
	}})
	require.NoError(t, err)
	assert.GreaterOrEqual(t, canceled.Load(), int64(1000))
	assert.Less(t, canceled.Load(), int64(1000+rounds*workers()))
}

// A runLength is called at the start of each round. Its result reports whether that
// round has gone on for long enough.
type runLength func(env *environment, round int) (isOver func() bool)

func forTime(d time.Duration) runLength {
	return func(*environment, int) func() bool {
		end := time.Now().Add(d / rounds)
		return func() bool { return !time.Now().Before(end) }
	}
}

func forCanceledWaits(n int) runLength {
	return func(env *environment, round int) func() bool {
		return func() bool { return env.counted(canceledWaits) >= n-n/rounds*(rounds-1-round) }
	}
}

// soak runs the scenarios, and returns its counts and what went wrong.
func soak(seed uint64, length runLength, chosen map[string]scenario) (report string, _ error) {
	_ = listen().Close() // the first socket also opens the poller's descriptors
	goroutines, open := goleak.IgnoreCurrent(), countDescriptors()
	env, began := newEnvironment(seed), time.Now()

	var heap []int
	for round := 0; round < rounds && env.err() == nil; round++ {
		if !env.round(round, length(env, round), chosen) {
			return env.String(), errors.Join(env.err(), fmt.Errorf("an episode hangs:\n%s", stacks()))
		}
		heap = append(heap, liveHeap())
	}
	if len(heap) == rounds {
		// Compare the minimums of the first and last thirds, since a sample can include
		// garbage that is about to be freed.
		if grew := slices.Min(heap[2*rounds/3:]) - slices.Min(heap[1:rounds/3]); grew > maxGrowth {
			env.failf("the heap grew by %d KiB", grew>>10)
		}
	}

	if !returnsWithin(2*hangTimeout, env.close) {
		return env.String(), errors.Join(env.err(), fmt.Errorf("the shutdown hangs:\n%s", stacks()))
	}
	if err := goleak.Find(goroutines); err != nil {
		env.failf("goroutines are left: %v", err)
	}
	if left := countDescriptors() - open; left > 0 {
		env.failf("%d descriptors are left", left)
	}
	for i := range heap {
		heap[i] >>= 10
	}
	took := time.Since(began).Round(time.Second)
	return fmt.Sprintf("after %v:\n%vlive heap after each round, in KiB: %v", took, env, heap), env.err()
}

// round runs episodes until isOver, and at least one on each worker. It reports false if
// one hangs. Inspect is on for the whole of every third round. In the others, some
// episodes turn it on and off.
func (env *environment) round(round int, isOver func() bool, chosen map[string]scenario) bool {
	if round%3 == 1 {
		defer inspect.Start()()
	}
	names := slices.Sorted(maps.Keys(chosen))
	var hung atomic.Bool
	var wg sync.WaitGroup
	for worker := range workers() {
		wg.Go(func() {
			for n := 0; n == 0 || !isOver() && !hung.Load() && env.err() == nil; n++ {
				name := names[(round*workers()+worker+n)%len(names)]
				id := uint64(round)<<56 | uint64(worker)<<40 | uint64(n)
				if !returnsWithin(2*hangTimeout, func() { env.runEpisode(name, id, chosen[name]) }) {
					hung.Store(true)
				}
			}
		})
	}
	wg.Wait()
	if hung.Load() {
		return false
	}
	env.checkNothingKept(hangTimeout)
	return true
}

func returnsWithin(limit time.Duration, fn func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fn()
	}()
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func stacks() string {
	var b strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&b, 1)
	return b.String()
}

func liveHeap() int {
	runtime.GC()
	debug.FreeOSMemory() // a second collection, which empties each sync.Pool
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// countDescriptors returns the number of open file descriptors, or 0 if the system
// has no /dev/fd.
func countDescriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return len(open)
}
