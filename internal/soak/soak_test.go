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
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/testutil"
)

var (
	soakDuration = flag.Duration("soak", 3*time.Second, "how long TestSoak runs")
	seed         = flag.Uint64("seed", 0, "the seed of TestSoak; 0 picks one")
	only         = flag.String("only", "", "the one scenario that TestSoak runs")
)

const (
	workers = 8 // how many episodes run at a time
	rounds  = 9 // the heap is measured after each, with nothing running

	// maxGrowth allows for memory that grows only up to a limit: buffers, stacks and
	// idle connections.
	maxGrowth = 2 << 20

	// hangTimeout is a limit in real time. Its only purpose is to turn a hang into a
	// failure.
	hangTimeout = time.Minute
)

type scenario = func(context.Context, *episode)

var scenarios = map[string]scenario{
	"frames":   frames,
	"relay":    relay,
	"queues":   repeated(queues),
	"pipeline": repeated(pipeline),
	"tasks":    repeated(tasks),
	"fanout":   repeated(fanout),
	"shared":   repeated(flightAndMutex),
	"loop":     repeated(eventLoop),
	"web":      webRequests,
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
	s := *seed
	if s == 0 {
		s = rand.Uint64()
	}
	t.Logf("seed %d", s)
	report, err := soak(s, *soakDuration, chosen)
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
	_, err := soak(1, 0, map[string]scenario{"faulty": func(_ context.Context, e *episode) {
		mu.Lock()
		defer mu.Unlock()
		kept = append(kept, make([]byte, maxGrowth/workers))
		if len(kept) == rounds*workers {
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

// soak runs the scenarios for d, and returns its counts and what went wrong.
func soak(seed uint64, d time.Duration, chosen map[string]scenario) (report string, _ error) {
	_ = listen().Close() // the first socket also opens the poller's descriptors
	goroutines, open := goleak.IgnoreCurrent(), countDescriptors()
	env := newEnvironment(seed)

	var heap []int
	for round := 0; round < rounds && env.err() == nil; round++ {
		if !returnsWithin(d/rounds+2*hangTimeout, func() { env.round(round, d/rounds, chosen) }) {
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
	return fmt.Sprintf("after %v:\n%vlive heap after each round, in KiB: %v", d, env, heap), env.err()
}

// round runs episodes for d, and at least one on each worker.
func (env *environment) round(round int, d time.Duration, chosen map[string]scenario) {
	names, end := slices.Sorted(maps.Keys(chosen)), time.Now().Add(d)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for n := 0; n == 0 || time.Now().Before(end) && env.err() == nil; n++ {
				name := names[(round+worker+n)%len(names)]
				env.runEpisode(name, uint64(round)<<56|uint64(worker)<<48|uint64(n), chosen[name])
			}
		})
	}
	wg.Wait()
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
