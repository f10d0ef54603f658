package main

import (
	"context"
	"runtime"
	"slices"
	"time"
)

// A trial performs n operations. The whole call is measured, unless the trial
// excludes its setup and cleanup by calling m.start and m.stop.
type trial func(ctx context.Context, m *meter, n int)

// A sample is what one trial cost.
type sample struct {
	Elapsed time.Duration
	CPU     time.Duration
	Allocs  uint64
	Held    int64 // bytes of heap and stack gained between start and recordMemory
}

type meter struct {
	sample
	running bool
	began   time.Time
	cpu     time.Duration
	memory  runtime.MemStats
}

func measure(ctx context.Context, t trial, n int) sample {
	m := new(meter)
	m.start()
	t(ctx, m, n)
	m.stop()
	return m.sample
}

// start discards what has been measured so far, and starts measuring again.
func (m *meter) start() {
	runtime.GC() // so that no side pays for another's garbage
	runtime.ReadMemStats(&m.memory)
	m.sample, m.running = sample{}, true
	m.cpu, m.began = processTime(), time.Now()
}

func (m *meter) stop() {
	if !m.running {
		return
	}
	m.Elapsed, m.CPU, m.running = time.Since(m.began), processTime()-m.cpu, false
	var now runtime.MemStats
	runtime.ReadMemStats(&now)
	m.Allocs = now.Mallocs - m.memory.Mallocs
}

// recordMemory records the memory in use. The time that it takes is not counted.
func (m *meter) recordMemory() {
	paused := time.Now()
	runtime.GC()
	var now runtime.MemStats
	runtime.ReadMemStats(&now)
	m.Held = int64(now.HeapAlloc+now.StackInuse) - int64(m.memory.HeapAlloc+m.memory.StackInuse)
	m.began = m.began.Add(time.Since(paused))
}

// quantile returns the value below which the fraction q of values lies.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}

// median returns the median of f(0) to f(n-1).
func median(n int, f func(i int) float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = f(i)
	}
	return quantile(values, 0.5)
}
