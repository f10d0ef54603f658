package testutil_test

import (
	"context"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/testutil"
)

// onTwoGoroutines runs fn on two goroutines, each after an await point.
func onTwoGoroutines(ctx context.Context, fn func(i int)) {
	var wg sync.WaitGroup
	wg.Go(func() {
		testutil.Point(ctx)
		fn(0)
	})
	wg.Go(func() {
		testutil.Point(ctx)
		fn(1)
	})
	wg.Wait()
}

func seededFailures(report testutil.Report) (failures []testutil.Failure) {
	for _, f := range report.Failures {
		if strings.Contains(f.Point, ",seed=") {
			failures = append(failures, f)
		}
	}
	return failures
}

func TestSchedulesFindsALostUpdate(t *testing.T) {
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		var balance atomic.Int64
		onTwoGoroutines(ctx, func(int) {
			read := balance.Load()
			testutil.Point(ctx)
			balance.Store(read + 1)
		})
		assert.EqualValues(t, 2, balance.Load())
	}, testutil.Schedules(8))
	assert.NotEmpty(t, report.Failures)
}

func TestSchedulesFindsALockOrderDeadlock(t *testing.T) {
	report := testutil.Survey(t, func(_ testing.TB, ctx context.Context) {
		var locks [2]cancel.Mutex
		onTwoGoroutines(ctx, func(i int) {
			for _, mu := range []*cancel.Mutex{&locks[i], &locks[1-i]} {
				if mu.Lock(ctx) != nil {
					return
				}
				defer mu.Unlock()
			}
		})
	}, testutil.Schedules(8))
	require.NotEmpty(t, report.Failures)
	assert.Equal(t, "deadlock", report.Failures[0].Kind)
	assert.Contains(t, report.Failures[0].Message, "cancel.(*Mutex).Lock")
}

func TestSchedulesFindsADeadlockOfPlainMutexesAndPrintsItsSeed(t *testing.T) {
	out := failsInChild(t, func() {
		var runs atomic.Int64
		testutil.Explore(t, func(_ testing.TB, ctx context.Context) {
			first := runs.Add(1) == 1 // has no seed, and must not deadlock by chance
			var locks [2]sync.Mutex
			onTwoGoroutines(ctx, func(i int) {
				if first {
					return
				}
				locks[i].Lock()
				defer locks[i].Unlock()
				testutil.Point(ctx)
				locks[1-i].Lock()
				defer locks[1-i].Unlock()
			})
		}, testutil.Schedules(20))
	}, "BELAY_PATIENCE=600ms")
	assert.Contains(t, out, "waits for a mutex")
	assert.Regexp(t, `with seed \d+(?s:.*),seed=\d+'`, out)
}

func TestSchedulesAllowsAMutexHeldAcrossAPoint(t *testing.T) {
	report := testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		var mu sync.Mutex
		balance, start := 0, time.Now()
		onTwoGoroutines(ctx, func(int) {
			mu.Lock()
			defer mu.Unlock()
			read := balance
			testutil.Point(ctx)
			balance = read + 1
		})
		synctest.Wait()
		assert.Equal(t, 2, balance)
		assert.Zero(t, time.Since(start), "pausing a goroutine takes no virtual time")
	}, testutil.Schedules(3))
	assert.Equal(t, 4*9, report.Runs)
}

func TestASeedAlwaysGivesTheSameOrder(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(5)) // a dump shows no bubble for a goroutine that assists the collector
	orders := func() (messages []string) {
		first := true
		report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
			var mu sync.Mutex
			var order []int
			note := func(i int) {
				mu.Lock()
				defer mu.Unlock()
				order = append(order, i)
			}
			var wg sync.WaitGroup
			for _, step := range []func(){
				func() { testutil.Point(ctx); note(0) },
				func() { testutil.Point(ctx); note(1) },
			} {
				wg.Go(func() { step(); step(); step() })
			}
			if wg.Wait(); !first {
				t.Error(order)
			}
			first = false
		}, testutil.Schedules(6))
		for _, f := range seededFailures(report) {
			messages = append(messages, f.Message)
		}
		return messages
	}
	want := orders()
	require.Len(t, want, 6)
	assert.NotEqual(t, want[:3], want[3:])
	assert.Equal(t, want, orders())
}
