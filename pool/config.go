package pool

import (
	"cmp"
	"runtime"
	"time"

	"github.com/belay/belay/internal/arg"
)

// Config configures a [Pool]. A field that is zero takes its default value. [New]
// panics if a field is negative.
type Config struct {
	// Workers is the number of slots: how many jobs run at once. The default is
	// GOMAXPROCS. [Pool.Resize] changes the number.
	Workers int

	// Queue is how many jobs may wait to start. The default is 1024.
	Queue int

	// Shed makes a job fail with ErrOverloaded when the queue is full, instead of
	// making the caller wait for room. The job that fails is the newest one of the
	// client that has the most jobs queued. The arriving job counts as queued, and in
	// a tie it is the one that fails.
	Shed bool

	// MaxWait is how long a job may stay in the queue before it fails with
	// ErrOverloaded. Time spent waiting for room in the queue does not count; only the
	// caller's context limits that. The default is no limit.
	MaxWait time.Duration

	// Slice is a job's time slice: how long it runs before Yield lets other jobs run.
	// The default is 1 ms.
	Slice time.Duration

	// StallAfter is how long a job may hold its slot without calling Yield or
	// Blocking before OnStall is called. The default is 1 s.
	StallAfter time.Duration

	// OnStall, if not nil, is called once for each stall, as soon as it is detected.
	// The calls are made one at a time, on a goroutine that Close waits for. Taking a
	// stack pauses the whole process briefly, so choose a StallAfter that is rarely
	// reached.
	OnStall func(Stall)
}

func (c Config) withDefaults() Config {
	arg.NotNegative("pool.New", "Workers", c.Workers)
	arg.NotNegative("pool.New", "Queue", c.Queue)
	arg.NotNegative("pool.New", "MaxWait", c.MaxWait)
	arg.NotNegative("pool.New", "Slice", c.Slice)
	arg.NotNegative("pool.New", "StallAfter", c.StallAfter)
	c.Workers = cmp.Or(c.Workers, runtime.GOMAXPROCS(0))
	c.Queue = cmp.Or(c.Queue, 1024)
	c.Slice = cmp.Or(c.Slice, time.Millisecond)
	c.StallAfter = cmp.Or(c.StallAfter, time.Second)
	return c
}
