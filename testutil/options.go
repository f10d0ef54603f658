package testutil

import (
	"time"

	"github.com/belay/belay/internal/arg"
)

// An Option configures [Explore] or [Survey].
type Option func(*options)

type options struct {
	maxRuns   int
	grace     time.Duration
	schedules int
}

// MaxRuns limits the number of runs, untouched ones included. The default is
// 10,000. The runs are spread over the sites, so that a loop cannot crowd out
// what follows it. The points left out are logged, and counted in [Report].
func MaxRuns(n int) Option {
	arg.Positive("testutil.MaxRuns", "n", n)
	return func(o *options) { o.maxRuns = n }
}

// Grace also fails a run whose scenario goes on for longer than d, in virtual
// time, after the cancel. It finds waits that ignore their context.
func Grace(d time.Duration) Option {
	arg.NotNegative("testutil.Grace", "d", d)
	return func(o *options) { o.grace = d }
}

// Schedules repeats each run under n seeded orders of the goroutines. Each
// goroutine stops at every await point, and when nothing else can run, the seed
// picks the one that goes on. That finds lost updates and lock-order deadlocks,
// if an await point lies between the steps: add a [Point] where none does.
//
// The seeds are 1 to n, and a failure's Point includes its seed.
func Schedules(n int) Option {
	arg.Positive("testutil.Schedules", "n", n)
	return func(o *options) { o.schedules = n }
}
