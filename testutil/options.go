package testutil

import (
	"slices"
	"time"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/explorer"
)

// An Option configures [Explore] or [Survey].
type Option func(*options)

// options keeps the fields of the configuration out of the exported API. It holds a
// pointer because it is visible through [Option], and so has to stay comparable.
type options struct{ config *explorer.Config }

func newConfig(caller string, opts []Option) explorer.Config {
	o := options{new(explorer.DefaultConfig())}
	for _, opt := range opts {
		arg.NotNil(caller, "an option", opt == nil)
		opt(&o)
	}
	if o.config.RealTime && o.config.Schedules > 0 {
		panic(caller + ": Schedules needs virtual time, so it cannot be used with RealTime or Through")
	}
	return *o.config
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
// in virtual time unless [RealTime] is given. It finds waits that ignore their
// context. By default there is no such limit.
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
// The seeds are 1 to n. The Point of a [Failure] includes its seed. Schedules
// cannot be combined with [RealTime] or [Through].
func Schedules(n int) Option {
	arg.Positive("testutil.Schedules", "n", n)
	return func(o *options) { o.config.Schedules = n }
}

// RealTime runs the scenario outside a synctest bubble, so that it may use real
// servers, and things made outside it such as a pool of connections.
//
// A cancel while parked comes when the goroutine is seen to be blocked. A fast
// server may answer before that; the point is then counted in the Skipped field of
// the [Report]. [Through] makes such cancels certain.
//
// The first run, and a run after each one that cancels, only lets clients connect
// and fill their caches, so that each cancel finds them in the same state. A run
// must not depend on what earlier runs have stored in a server.
//
// Leaks are found as by [NoLeaks], except that a goroutine is ignored if another
// module or the standard library started it, and it runs none of your code or
// Belay's. So a pool may keep its idle connections. A run that has not returned
// long after the usual time fails as hung.
func RealTime() Option {
	return func(o *options) { o.config.RealTime = true }
}

// Through adds two points for each turn of a conversation through p. One run
// cancels while p holds the request, before the server has seen it. Another
// cancels while p holds the reply, after the server has acted. The bytes go on
// when the client has reacted to the cancel. Through implies [RealTime].
//
// A request is all that a client sends on a connection until the server next
// sends, and a reply is the converse. So the protocol does not matter, nor does TLS.
//
// Through may be given for several proxies. The Point of a [Failure] numbers them
// in that order: "proxy2#3,reply" is the third reply through the second. Only one
// exploration at a time may use a proxy.
func Through(p *Proxy) Option {
	arg.NotNil("testutil.Through", "p", p == nil || p.relay == nil)
	return func(o *options) {
		o.config.RealTime = true
		if !slices.Contains(o.config.Proxies, p.relay) {
			o.config.Proxies = append(o.config.Proxies, p.relay)
		}
	}
}
