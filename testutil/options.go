package testutil

import (
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/explorer"
)

// An Option configures [Explore] or [Survey].
type Option func(*options)

// options keeps the fields of the configuration out of the exported API.
type options struct{ config explorer.Config }

func newConfig(caller string, opts []Option) explorer.Config {
	o := options{explorer.DefaultConfig()}
	for _, opt := range opts {
		arg.NotNil(caller, "an option", opt == nil)
		opt(&o)
	}
	return o.config
}

// MaxRuns limits the number of runs, including those that do not cancel. The
// default is 10,000. The lines that have await points take turns, so a long loop
// does not use up the runs before the code after it is tried. The number of
// points that were not tried is logged, and is the Skipped field of the [Report].
func MaxRuns(n int) Option {
	arg.Positive("testutil.MaxRuns", "n", n)
	return func(o *options) { o.config.MaxRuns = n }
}

// Grace makes a run fail if the scenario has not returned within d of the cancel,
// in virtual time. It finds waits that ignore their context. By default there is
// no such limit.
func Grace(d time.Duration) Option {
	arg.NotNegative("testutil.Grace", "d", d)
	return func(o *options) { o.config.Grace = d }
}

// Schedules repeats the exploration n more times, each time running goroutines
// in an order that is chosen by a seed. Every goroutine pauses at each await
// point, and when nothing else can run, the seed chooses which one continues.
//
// This finds lost updates and lock-order deadlocks, provided that there is an
// await point between the steps that conflict. Add a [Point] if there is none.
//
// The seeds are 1 to n. The Point of a [Failure] includes its seed.
func Schedules(n int) Option {
	arg.Positive("testutil.Schedules", "n", n)
	return func(o *options) { o.config.Schedules = n }
}
