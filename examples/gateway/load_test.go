package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

var loadFor = flag.Duration("load", 2*time.Second, "how long TestLoad runs")

// A clientStats records the results of one kind of client.
type clientStats struct {
	mu       sync.Mutex
	outcomes map[string]int
	took     []time.Duration // of the requests that got a correct answer
}

func (t *clientStats) add(outcome string, took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.outcomes[outcome]++
	if outcome == "answered" {
		t.took = append(t.took, took)
	}
}

func (t *clientStats) String() string {
	if len(t.took) == 0 {
		return fmt.Sprint(t.outcomes)
	}
	slices.Sort(t.took)
	at := func(percent int) time.Duration { return t.took[len(t.took)*percent/100].Round(100 * time.Microsecond) }
	return fmt.Sprintf("%v, p50 %v, p99 %v", t.outcomes, at(50), at(99))
}

// openDescriptors returns the number of open file descriptors, or 0 if it is unknown.
func openDescriptors() int {
	open, _ := os.ReadDir("/dev/fd")
	return len(open)
}

// Of twelve clients, four disconnect at random and one sends too many requests.
// Because clients take turns, only that one is refused. The logged times are not
// comparable: a steady client's request usually also waits for a backend, and
// refused requests are not timed.
func TestLoad(t *testing.T) {
	testutil.NoLeaks(t)
	l, err := net.Listen("tcp", "127.0.0.1:0") // the first socket also opens the poller's descriptors
	require.NoError(t, err)
	require.NoError(t, l.Close())
	before := openDescriptors()

	cfg := testConfig()
	cfg.hedge, cfg.rounds, cfg.queue = 5*time.Millisecond, 5000, 16
	r := start(t, cfg, demoBackend(20*time.Millisecond), demoBackend(2*time.Millisecond))

	var wg sync.WaitGroup
	end := time.Now().Add(*loadFor)
	clients := func(kind string, count, connections int, pause time.Duration, limit func() time.Duration) *clientStats {
		seen := &clientStats{outcomes: make(map[string]int)}
		for i := range count * connections {
			wg.Go(func() {
				for first := true; first || time.Now().Before(end); first = false {
					seen.add(r.tryDigest(t.Context(), cfg, fmt.Sprint(kind, i%count), limit()))
					time.Sleep(pause)
				}
			})
		}
		return seen
	}
	patient := func() time.Duration { return testTimeout }
	steady := clients("steady", 7, 1, 10*time.Millisecond, patient)
	flaky := clients("flaky", 4, 1, 20*time.Millisecond, func() time.Duration {
		return rand.N(time.Millisecond << rand.N(9)) // at any stage of a request, on any machine
	})
	flood := clients("flood", 1, 64+2*runtime.GOMAXPROCS(0), 0, patient)
	wg.Wait()
	t.Logf("in %v:\nsteady: %v\nflaky:  %v\nflood:  %v", *loadFor, steady, flaky, flood)

	assert.Equal(t, map[string]int{"answered": len(steady.took)}, steady.outcomes)
	assert.Subset(t, []string{"answered", "hung up"}, outcomes(flaky))
	assert.Subset(t, []string{"answered", "shed"}, outcomes(flood))
	assert.Positive(t, flaky.outcomes["hung up"])

	// A finalizer would close a leaked socket, and so hide it.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	require.NoError(t, r.stop())
	assert.Eventually(t, func() bool { return openDescriptors() <= before }, testTimeout, 10*time.Millisecond, "descriptors are left")
}

func outcomes(t *clientStats) []string { return slices.Collect(maps.Keys(t.outcomes)) }

// tryDigest requests a digest, and disconnects after limit. The flooding client
// always uses a cached document, so that all its requests compete for the CPU.
func (r *testGateway) tryDigest(ctx context.Context, cfg config, client string, limit time.Duration) (outcome string, took time.Duration) {
	name := "popular"
	if !strings.HasPrefix(client, "flood") {
		name = fmt.Sprint(rand.N(4 * maxCached))
	}
	limited, stop := context.WithTimeout(ctx, limit)
	defer stop()
	began := time.Now()
	got := r.call(limited, client, "/docs/"+name+"/digest", client)
	took = time.Since(began)

	switch {
	case got == "429 Too Many Requests":
		return "shed", took
	case strings.HasPrefix(got, "200 "):
		want, _ := digest(ctx, fmt.Appendf(nil, "%sThis is %s.\n", client, name), cfg.rounds)
		if got == `200 {"digest":"`+want+`"}` {
			return "answered", took
		}
	case limited.Err() != nil:
		return "hung up", took
	}
	return got, took
}
