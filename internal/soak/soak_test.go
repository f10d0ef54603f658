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
	soakFor = flag.Duration("soak", 3*time.Second, "how long TestSoak runs")
	seed    = flag.Uint64("seed", 0, "the seed of TestSoak; 0 picks one")
	only    = flag.String("only", "", "the one scenario that TestSoak runs")
)

const (
	workers = 8 // episodes at a time
	rounds  = 9 // the heap is measured after each, with nothing running

	// maxGrowth leaves room for what levels off: buffers, stacks, idle connections.
	maxGrowth = 2 << 20

	// patience bounds real time, only so that a fault fails instead of hanging.
	patience = time.Minute
)

type scenario = func(context.Context, *episode)

var scenarios = map[string]scenario{
	"frames":   frames,
	"relay":    relay,
	"queues":   often(queues),
	"pipeline": often(pipeline),
	"tasks":    often(tasks),
	"fanout":   often(fanout),
	"shared":   often(shared),
	"loop":     often(eventLoop),
	"web":      requests,
}

// often gives more turns to a scenario that has no connection to wait for.
func often(fn scenario) scenario {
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
	report, err := soak(s, *soakFor, chosen)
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
	if descriptors() > 0 {
		assert.ErrorContains(t, err, "1 descriptors are left")
	}
}

// soak runs the scenarios for d, and returns its counts and what went wrong.
func soak(seed uint64, d time.Duration, chosen map[string]scenario) (report string, _ error) {
	_ = listen().Close() // the first socket also opens the poller's descriptors
	goroutines, open := goleak.IgnoreCurrent(), descriptors()
	w := newWorld(seed)

	var heap []int
	for round := 0; round < rounds && w.err() == nil; round++ {
		if !finishes(d/rounds+2*patience, func() { w.round(round, d/rounds, chosen) }) {
			return w.String(), errors.Join(w.err(), fmt.Errorf("an episode hangs:\n%s", stacks()))
		}
		heap = append(heap, liveHeap())
	}
	if len(heap) == rounds {
		// The least of each third, since a sample can catch garbage on its way out.
		if grew := slices.Min(heap[2*rounds/3:]) - slices.Min(heap[1:rounds/3]); grew > maxGrowth {
			w.failf("the heap grew by %d KiB", grew>>10)
		}
	}

	if !finishes(2*patience, w.close) {
		return w.String(), errors.Join(w.err(), fmt.Errorf("the shutdown hangs:\n%s", stacks()))
	}
	if err := goleak.Find(goroutines); err != nil {
		w.failf("goroutines are left: %v", err)
	}
	if left := descriptors() - open; left > 0 {
		w.failf("%d descriptors are left", left)
	}
	for i := range heap {
		heap[i] >>= 10
	}
	return fmt.Sprintf("after %v:\n%vlive heap after each round, in KiB: %v", d, w, heap), w.err()
}

// round runs episodes for d, and at least one on each worker.
func (w *world) round(round int, d time.Duration, chosen map[string]scenario) {
	names, end := slices.Sorted(maps.Keys(chosen)), time.Now().Add(d)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for n := 0; n == 0 || time.Now().Before(end) && w.err() == nil; n++ {
				name := names[(round+worker+n)%len(names)]
				w.play(name, uint64(round)<<56|uint64(worker)<<48|uint64(n), chosen[name])
			}
		})
	}
	wg.Wait()
}

func finishes(limit time.Duration, fn func()) bool {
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

// descriptors counts the open ones, or returns 0 where there is no way to.
func descriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return len(open)
}
