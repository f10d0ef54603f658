package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

const loopRounds = 20

// A scaleRow is a trial that is run at its largest size, and at a tenth and a
// hundredth of that.
type scaleRow struct {
	isolatedTrial
	largest int
}

func scaleRows() []scaleRow {
	return []scaleRow{
		{isolatedTrial: isolatedTrial{"Parked tasks, canceled at once", parkedTasks}, largest: 1_000_000},
		{isolatedTrial: isolatedTrial{"Parked tasks in plain Go, for reference", parkedGoroutines}, largest: 1_000_000},
		{isolatedTrial: isolatedTrial{"Cases of a Loop that parks 20 times", manyCases}, largest: 60_000},
		{isolatedTrial: isolatedTrial{"Cases of reflect.Select, for reference", manyReflectedCases}, largest: 60_000},
		{isolatedTrial: isolatedTrial{"Queued jobs, ten to a client", queuedJobs}, largest: 1_000_000},
		{isolatedTrial: isolatedTrial{"Set members", setMembers}, largest: 1_000_000},
		{isolatedTrial: isolatedTrial{"Bytes in a line that arrives in packets", longLine}, largest: 8_000_000},
	}
}

func (s *session) scale(ctx context.Context) error {
	rounds := fullOrSmoke(s, 3, 1)
	t := s.table("Scale",
		fmt.Sprintf("Time from start to end, and live memory at the peak: medians of %d fresh processes. "+
			"Ten times the size should cost about ten times as much, or a little more once it outgrows the processor's caches.", rounds),
		"Work", "Size", "Time", "Grew by", "Memory", "Grew by")
	for _, g := range scaleRows() {
		if !s.wants(t.title, g.name) {
			continue
		}
		largest := fullOrSmoke(s, g.largest, g.largest/100)
		sizes := []int{largest / 100, largest / 10, largest}
		samples := make([][]sample, len(sizes))
		for range rounds {
			for i, n := range sizes {
				result, err := g.measure(ctx, n)
				if err != nil {
					return err
				}
				samples[i] = append(samples[i], result)
			}
		}
		var lastTime, lastHeld float64
		for i, n := range sizes {
			elapsed := median(rounds, func(r int) float64 { return float64(samples[i][r].Elapsed) })
			held := median(rounds, func(r int) float64 { return float64(max(samples[i][r].Held, 1)) })
			var timeGrew, heldGrew string
			if i > 0 {
				timeGrew, heldGrew = fmt.Sprintf("%.1f", elapsed/lastTime), fmt.Sprintf("%.1f", held/lastHeld)
			}
			t.add(g.name, formatCount(n), formatDuration(elapsed), timeGrew, formatSize(held), heldGrew)
			lastTime, lastHeld = elapsed, held
		}
	}
	return nil
}

// manyCases runs a Loop over n channels, of which one delivers 20 values.
func manyCases(ctx context.Context, m *meter, n int) {
	busy, received := make(chan int), 0
	cases := make([]sel.Case, n)
	cases[0] = sel.Recv(busy, func(int, bool) error {
		if received++; received == loopRounds {
			return sel.ErrBreak
		}
		return nil
	})
	for i := 1; i < n; i++ {
		cases[i] = sel.Recv(make(chan int), func(int, bool) error { return io.ErrNoProgress })
	}
	m.recordMemory()
	defer sendWhenParked(busy)()
	check(sel.Loop(ctx, cases...))
}

// manyReflectedCases is manyCases in plain Go.
func manyReflectedCases(ctx context.Context, m *meter, n int) {
	busy := make(chan int)
	cases := []reflect.SelectCase{
		{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(busy)},
		{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())},
	}
	for range n - 1 {
		cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(make(chan int))})
	}
	m.recordMemory()
	defer sendWhenParked(busy)()
	for range loopRounds {
		chosen, _, _ := reflect.Select(cases)
		expect(chosen, 0)
	}
}

// sendWhenParked starts sending loopRounds values on the unbuffered channel ch. It never
// blocks, so only a receiver that has parked can get one.
func sendWhenParked(ch chan<- int) (wait func()) {
	var sender sync.WaitGroup
	sender.Go(func() {
		for sent := 0; sent < loopRounds; {
			select {
			case ch <- 1:
				sent++
			default:
				runtime.Gosched()
			}
		}
	})
	return sender.Wait
}

// queuedJobs queues n jobs behind a busy slot, and then lets them run.
func queuedJobs(ctx context.Context, m *meter, n int) {
	p := pool.New(pool.Config{Workers: 1, Queue: n, Shed: true})
	release := future.NewPromise[int]()
	must(pool.Submit(ctx, p, release.Await))
	client := ctx
	for i := range n {
		if i%10 == 0 {
			client = pool.WithClient(ctx, formatCount(i))
		}
		must(pool.Submit(client, p, return42))
	}
	m.recordMemory()
	release.Resolve(0)
	check(p.Shutdown(ctx))
	expect(p.Stats().Completed, uint64(n)+1)
}

// setMembers adds n tasks to a set, and takes their results once all are there.
func setMembers(ctx context.Context, m *meter, n int) {
	set := future.NewSet[int](ctx)
	defer set.Close()
	for range n {
		<-set.Go(return42).Done() // otherwise the figures would depend on how many goroutines exist at once
	}
	set.Seal()
	m.recordMemory()
	for range n {
		expect(must(set.Next(ctx)).Value, 42)
	}
}

// A packetReader returns at most one Ethernet frame's payload from each read. A
// line reader that searched from the start of the line after each read would take
// quadratic time.
type packetReader struct{ io.Reader }

func (p packetReader) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), 1460)]) }

func longLine(ctx context.Context, m *meter, n int) {
	src := packetReader{bytes.NewReader(append(lineOfLength(n), '\n'))}
	m.start()
	r := stream.NewReader(src)
	defer r.Close()
	line := must(r.ReadLine(ctx))
	m.recordMemory()
	expect(len(line), n-1)
}
