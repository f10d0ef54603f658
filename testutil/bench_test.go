package testutil_test

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/testutil"
)

// Explore needs a *testing.T, which a benchmark does not have. So this test runs
// the benchmarks with its own, if the -bench flag is set:
//
//	go test -run BenchmarkExplore -bench Explore ./testutil
func TestBenchmarkExplore(t *testing.T) {
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("needs -bench")
	}
	fivePoints := func(_ testing.TB, ctx context.Context) {
		for range 5 {
			if cancel.Sleep(ctx, time.Millisecond) != nil {
				return
			}
		}
	}
	for _, idleGoroutines := range []int{0, 1000} {
		release := make(chan struct{})
		for range idleGoroutines {
			go func() { <-release }()
		}
		result := testing.Benchmark(func(b *testing.B) {
			runs := 0
			for b.Loop() {
				runs += testutil.Explore(t, fivePoints).Runs
			}
			require.Equal(b, 11*b.N, runs)
			b.ReportMetric(float64(runs)/b.Elapsed().Seconds(), "runs/s")
		})
		close(release)
		fmt.Printf("BenchmarkExplore/idle=%d\t%s\t%s\n", idleGoroutines, result, result.MemString())
	}
}

// This is a test for the same reason as TestBenchmarkExplore:
//
//	go test -run BenchmarkThrough -bench Through ./testutil
func TestBenchmarkThrough(t *testing.T) {
	if flag.Lookup("test.bench").Value.String() == "" {
		t.Skip("needs -bench")
	}
	s := newStore(t, (*httptest.Server).StartTLS)
	threeRequests := func(_ testing.TB, ctx context.Context) {
		for range 3 {
			if _, err := s.put(ctx); err != nil {
				return
			}
		}
	}
	result := testing.Benchmark(func(b *testing.B) {
		runs := 0
		for b.Loop() {
			runs += testutil.Explore(t, threeRequests, testutil.Through(s.proxy)).Runs
		}
		b.ReportMetric(float64(runs)/b.Elapsed().Seconds(), "runs/s")
	})
	fmt.Printf("BenchmarkThrough\t%s\n", result)
}
