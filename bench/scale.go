package main

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

// aboutTen is the most that ten times the size may cost. The margin is for the
// processor's caches, which the larger size outgrows, and for slices and maps
// that double.
const aboutTen = 15

// A growth is a probe that is run at a size, and at a tenth and a hundredth of it.
type growth struct {
	probe
	largest   int
	reference bool // plain Go, to show what the runtime itself does
}

func growths() []growth {
	return []growth{
		{probe: probe{"Parked tasks, canceled at once", parkedTasks}, largest: 1_000_000},
		{probe: probe{"Parked tasks in plain Go, for reference", parkedGoroutines}, largest: 1_000_000, reference: true},
		{probe: probe{"Cases of a select that parks", manyCases}, largest: 60_000},
		{probe: probe{"Queued jobs, ten to a client", queuedJobs}, largest: 1_000_000},
		{probe: probe{"Set members", setMembers}, largest: 1_000_000},
		{probe: probe{"Bytes in a line that arrives in packets", longLine}, largest: 8_000_000},
	}
}

func (s *session) scale(ctx context.Context) error {
	rounds := pick(s, 3, 1)
	t := s.table("Scale",
		fmt.Sprintf("Time from start to end, and live memory at the peak: medians of %d fresh processes. "+
			"Ten times the size should cost about ten times as much; up to %d counts as met.", rounds, aboutTen),
		"Work", "Size", "Time", "Grew by", "Memory", "Grew by", "Met")
	for _, g := range growths() {
		if !s.wants(t.title, g.name) {
			continue
		}
		largest := pick(s, g.largest, g.largest/100)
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
			var timeGrew, heldGrew, met string
			if i > 0 {
				timeGrew, heldGrew = fmt.Sprintf("%.1f", elapsed/lastTime), fmt.Sprintf("%.1f", held/lastHeld)
				if !g.reference {
					met = verdict(max(elapsed/lastTime, held/lastHeld) <= aboutTen)
				}
			}
			t.add(g.name, count(n), duration(elapsed), timeGrew, size(held), heldGrew, met)
			lastTime, lastHeld = elapsed, held
		}
	}
	return nil
}

// A lateSource is not ready until its second poll, so a select has to build its
// whole wait before this source wins.
type lateSource struct{ polled bool }

func (s *lateSource) Poll() (int, <-chan struct{}, error) {
	if s.polled = !s.polled; !s.polled {
		return 42, nil, nil
	}
	again := make(chan struct{})
	close(again)
	return 0, again, nil
}

// manyCases builds n cases and selects on them ten times.
func manyCases(ctx context.Context, m *meter, n int) {
	cases := make([]sel.Case, n)
	cases[0] = sel.On(new(lateSource), func(_ int, err error) error { return err })
	for i := 1; i < n; i++ {
		cases[i] = sel.Recv(make(chan int), func(int, bool) error { return io.ErrNoProgress })
	}
	m.weigh()
	for range 10 {
		check(sel.Select(ctx, cases...))
	}
}

// queuedJobs queues n jobs behind a busy slot, and then lets them run.
func queuedJobs(ctx context.Context, m *meter, n int) {
	p := pool.New(pool.Config{Workers: 1, Queue: n, Shed: true})
	release := future.NewPromise[int]()
	must(pool.Submit(ctx, p, release.Await))
	client := ctx
	for i := range n {
		if i%10 == 0 {
			client = pool.WithClient(ctx, count(i))
		}
		must(pool.Submit(client, p, answer))
	}
	m.weigh()
	release.Resolve(0)
	check(p.Shutdown(ctx))
	expect(p.Stats().Completed, uint64(n)+1)
}

// setMembers adds n tasks to a set, and takes their results once all are there.
func setMembers(ctx context.Context, m *meter, n int) {
	set := future.NewSet[int](ctx)
	defer set.Close()
	for range n {
		<-set.Go(answer).Done() // or the figures would depend on how many goroutines pile up
	}
	set.Seal()
	m.weigh()
	for range n {
		expect(must(set.Next(ctx)).Value, 42)
	}
}

// packets gives at most one Ethernet frame's payload to each read, so that a
// reader which searched a line from its start each time would be quadratic.
type packets struct{ io.Reader }

func (p packets) Read(b []byte) (int, error) { return p.Reader.Read(b[:min(len(b), 1460)]) }

func longLine(ctx context.Context, m *meter, n int) {
	src := packets{bytes.NewReader(append(text(n), '\n'))}
	m.start()
	r := stream.NewReader(src)
	defer r.Close()
	line := must(r.ReadLine(ctx))
	m.weigh()
	expect(len(line), n-1)
}
