package main

import (
	"context"
	"fmt"
	"math"
	"runtime/pprof"
	"slices"
	"strconv"
	"time"
)

// A row of the speed table is one piece of work, done by Belay and by its peers.
type row struct {
	name  string
	belay trial
	peers []peer
}

type peer struct {
	name  string
	trial trial
}

func speedRows() []row {
	return slices.Concat(futureRows(), selectRows(), tcpRows(), pipelineRows(), poolRows())
}

func (s *session) speed(ctx context.Context) error {
	rounds := fullOrSmoke(s, s.rounds, 1)
	t := s.table("Speed",
		fmt.Sprintf("All sides do the same number of operations, in turn, for %d rounds. "+
			"The ratio is the median over the rounds of Belay's %s over the peer's, so lower is better. "+
			"Times and allocations are medians for one operation.", rounds, s.clock()),
		"Work", "Beside", "Belay", "Peer", "Allocations", "Peer's", "Ratio")
	for _, r := range speedRows() {
		if s.wants(t.title, r.name) {
			s.compare(ctx, t, r, rounds)
		}
	}
	return nil
}

func (s *session) compare(ctx context.Context, t *table, r row, rounds int) {
	sides := append([]peer{{name: "Belay", trial: r.belay}}, r.peers...)
	n := calibrate(ctx, sides, fullOrSmoke(s, 50*time.Millisecond, time.Millisecond))
	samples := make([][]sample, len(sides))
	for round := range rounds {
		for turn := range sides {
			i := (round + turn) % len(sides) // so that no side always goes first
			pprof.Do(ctx, pprof.Labels("row", r.name, "side", sides[i].name), func(context.Context) {
				samples[i] = append(samples[i], measure(ctx, sides[i].trial, n))
			})
		}
	}

	cost := func(side, round int) float64 { return s.cost(samples[side][round]) }
	timeOf := func(side int) string {
		return formatDuration(median(rounds, func(i int) float64 { return cost(side, i) }) / float64(n))
	}
	allocsOf := func(side int) float64 {
		total := median(rounds, func(i int) float64 { return float64(samples[side][i].Allocs) })
		return math.Round(total/float64(n)*10) / 10
	}
	for side, p := range sides {
		if side == 0 {
			continue
		}
		ratio := median(rounds, func(i int) float64 { return cost(0, i) / max(cost(side, i), 1) })
		t.add(r.name, p.name, timeOf(0), timeOf(side),
			strconv.FormatFloat(allocsOf(0), 'f', -1, 64), strconv.FormatFloat(allocsOf(side), 'f', -1, 64),
			formatRatio(ratio))
		s.bars = append(s.bars, bar{r.name, p.name, ratio})
	}
}

// cost returns the time by which the sides are compared, in nanoseconds.
func (s *session) cost(of sample) float64 {
	if s.cpuTime {
		return float64(of.CPU)
	}
	return float64(of.Elapsed)
}

// clock names the time that cost returns.
func (s *session) clock() string {
	if s.cpuTime {
		return "CPU time"
	}
	return "elapsed time"
}

// calibrate returns the number of operations that take the slowest side about d.
// It also warms up every side.
func calibrate(ctx context.Context, sides []peer, d time.Duration) int {
	for n := 1; ; n *= 4 {
		var slowest time.Duration
		for _, side := range sides {
			// Use the quicker of two runs, since one delay would make n far too small.
			slowest = max(slowest, min(measure(ctx, side.trial, n).Elapsed, measure(ctx, side.trial, n).Elapsed))
		}
		if slowest >= d/4 {
			return max(1, int(float64(n)*float64(d)/float64(slowest)))
		}
	}
}
