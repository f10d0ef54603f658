package main

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

const (
	longJobs   = 4
	shortJob   = 100 * time.Microsecond
	arrivalGap = 2 * time.Millisecond
)

// A scheduler is a way to run long and short jobs on two slots.
type scheduler struct {
	name string
	open func() (long, short doFunc, closePool func())

	// checkpoint returns the function that one long job calls between its steps. It
	// may be nil.
	checkpoint func() step

	baseline bool // the gain of the other rows is relative to the best of these
}

func schedulers() []scheduler {
	shared := func(newPool poolMaker) func() (doFunc, doFunc, func()) {
		return func() (doFunc, doFunc, func()) {
			do, closePool := newPool(2)
			return do, do, closePool
		}
	}
	separate := func() (doFunc, doFunc, func()) {
		long, closeLong := belayPool(1)
		short, closeShort := belayPool(1)
		return long, short, func() { closeLong(); closeShort() }
	}
	careful := semaphorePool{semaphore.NewWeighted(2)}
	return []scheduler{
		{name: "ants", open: shared(antsPool), baseline: true},
		{name: "pond", open: shared(pondPool), baseline: true},
		{name: "errgroup.SetLimit", open: shared(errgroupPool)},
		{name: "Careful Go: a semaphore, given up every millisecond", open: careful.open, checkpoint: careful.checkpoint},
		{name: "Belay without Yield", open: shared(belayPool)},
		{name: "Belay with Yield", open: shared(belayPool), checkpoint: func() step { return pool.Yield }},
		{name: "Belay without Yield, a one-worker pool for each kind", open: separate},
	}
}

func (s *session) latency(ctx context.Context) error {
	long, rounds := fullOrSmoke(s, 500*time.Millisecond, 10*time.Millisecond), fullOrSmoke(s, 3, 1)
	t := s.table("Short-job p99",
		fmt.Sprintf("Two workers are given %d jobs of %v of computation. Then a job of %v arrives every %v, for %v. "+
			"Its latency counts from when it was due to arrive. Medians of %d rounds; the gain is over the better of ants and pond.",
			longJobs, long, shortJob, arrivalGap, 2*long, rounds),
		"Pool", "Median", "p99", "Long jobs done in", "Gain at p99")
	if !s.wants(t.title, t.title) { // the rows are compared with each other, so all run or none
		return nil
	}
	all := schedulers()
	results := make([][]latencies, len(all))
	for range rounds {
		for i, sch := range all {
			results[i] = append(results[i], sch.runMixedLoad(ctx, long))
		}
	}
	var baseline float64
	for i, sch := range all { // the baselines come first
		p50 := median(rounds, func(r int) float64 { return quantile(results[i][r].short, 0.5) })
		p99 := median(rounds, func(r int) float64 { return quantile(results[i][r].short, 0.99) })
		longDone := median(rounds, func(r int) float64 { return float64(results[i][r].long) })
		var gain string
		if !sch.baseline {
			gain = fmt.Sprintf("%.0f×", baseline/p99)
		} else if baseline == 0 || p99 < baseline {
			baseline = p99
		}
		t.add(sch.name, formatDuration(p50), formatDuration(p99), formatDuration(longDone), gain)
	}
	return nil
}

type latencies struct {
	short []float64     // in nanoseconds
	long  time.Duration // the time until the last long job finished
}

// runMixedLoad starts the long jobs, each of the given length, and then submits
// the short ones.
func (sch scheduler) runMixedLoad(ctx context.Context, length time.Duration) latencies {
	doLong, doShort, closePool := sch.open()
	defer closePool()
	result := latencies{short: make([]float64, 2*length/arrivalGap)}

	var submitting, all sync.WaitGroup
	submitting.Add(longJobs)
	began := time.Now()
	all.Go(func() {
		splitAmong(longJobs, longJobs, func(int) {
			submitting.Done()
			must(doLong(ctx, sch.compute(length)))
		})
		result.long = time.Since(began)
	})
	submitting.Wait()

	// Jobs arrive on schedule however slowly they are served, as requests from users
	// do.
	due := time.Now()
	for i := range result.short {
		due = due.Add(arrivalGap)
		time.Sleep(time.Until(due))
		arrived := due
		all.Go(func() {
			must(doShort(ctx, func(context.Context) (int, error) { return spin(shortJob), nil }))
			result.short[i] = float64(time.Since(arrived))
		})
	}
	all.Wait()
	return result
}

// compute returns a job that computes for the given length of time, in steps that
// each take as long as a short job.
func (sch scheduler) compute(length time.Duration) future.Func[int] {
	return func(ctx context.Context) (spins int, err error) {
		checkpoint := context.Context.Err
		if sch.checkpoint != nil {
			checkpoint = sch.checkpoint()
		}
		for range length / shortJob {
			spins += spin(shortJob)
			if err := checkpoint(ctx); err != nil {
				return 0, err
			}
		}
		return spins, nil
	}
}

func spin(d time.Duration) (spins int) {
	for began := time.Now(); time.Since(began) < d; {
		spins++
	}
	return spins
}

// A semaphorePool is a hand-written pool whose jobs give up their slot at
// intervals.
type semaphorePool struct{ free *semaphore.Weighted }

func (s semaphorePool) open() (doFunc, doFunc, func()) { return s.do, s.do, func() {} }

func (s semaphorePool) do(ctx context.Context, fn future.Func[int]) (int, error) {
	if err := s.free.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.free.Release(1)
	return fn(ctx)
}

func (s semaphorePool) checkpoint() step {
	since := time.Now()
	return func(ctx context.Context) error {
		if time.Since(since) >= time.Millisecond {
			runtime.Gosched()
			s.free.Release(1)
			check(s.free.Acquire(context.WithoutCancel(ctx), 1)) // do will release it
			since = time.Now()
		}
		return ctx.Err()
	}
}
