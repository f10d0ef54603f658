package pool

import (
	"cmp"
	"runtime"
	"time"

	"github.com/belay/belay/internal/arg"
)

// Config configures a [Pool]. A zero field means its default, and [New] panics
// on a negative one.
type Config struct {
	// Workers is the number of slots: how many jobs run at once. The default is
	// GOMAXPROCS.
	Workers int

	// Queue is how many jobs may wait to start. The default is 1024.
	Queue int

	// Shed makes a full queue fail a job with ErrOverloaded, instead of making
	// the caller wait for room. That job is the newest of the client with most
	// queued. The arriving job counts as queued, and loses a tie.
	Shed bool

	// MaxWait is how long a job may stay in the queue before it fails with
	// ErrOverloaded. A wait for room in the queue does not count; the caller's
	// context bounds that. The default is no limit.
	MaxWait time.Duration

	// Slice is how long a job runs before Yield gives way. The default is 1 ms.
	Slice time.Duration

	// StallAfter is how long a job may hold its slot without calling Yield or
	// Blocking before OnStall hears of it. The default is 1 s.
	StallAfter time.Duration

	// OnStall, if set, is called once for each stall, while it lasts. Calls come
	// one at a time, on a goroutine that Close waits for. Taking a stack pauses
	// the whole process briefly, so choose a StallAfter that is seldom reached.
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
