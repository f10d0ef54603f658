package service

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/arg"
)

// A Component is one long-lived part of a service, such as a server, a consumer or
// a pool of connections.
type Component struct {
	// Name identifies the component in logs, in errors and in package inspect. It
	// must not be empty, and no two components of a service may have the same one.
	Name string

	// Run does the component's work. It calls ready once it is serving, which lets
	// the next component start. Any goroutine may call ready, and further calls do
	// nothing. When ctx ends, Run finishes the work that it has, under [Hard], and
	// returns nil or ctx's error.
	//
	// If Run returns nil after calling ready, the component has finished and the
	// others continue. If it returns nil before that, without having been told to
	// stop, it has failed.
	//
	// ctx has the values of the service's context, and no deadline. Its cause wraps
	// the reason for the stop. It also ends when Run returns.
	Run func(ctx context.Context, ready func()) error

	// Grace is how long the component may take to stop before its [Hard] context
	// ends. It is counted from when the component is told to stop, and is limited
	// to what remains of [Config.Grace]. Zero means all that remains.
	Grace time.Duration

	// Restart says how Run is called again after an error or a panic, whether or not
	// it had called ready. The other components keep running meanwhile. A panic
	// becomes an error of type [*future.PanicError]. If Restart is nil or gives up,
	// the failure stops the service.
	//
	// A component is not restarted once it has been told to stop.
	Restart *future.Backoff
}

// checkComponents panics if there is a programmer's mistake in components.
func checkComponents(call string, components []Component) {
	seen := make(map[string]bool)
	for i, c := range components {
		if c.Name == "" {
			panic(fmt.Sprintf("%s: the component at index %d has no name", call, i))
		}
		if seen[c.Name] {
			panic(fmt.Sprintf("%s: two components are named %q", call, c.Name))
		}
		seen[c.Name] = true
		arg.NotNil(call, fmt.Sprintf("the Run of %q", c.Name), c.Run == nil)
		arg.NotNegative(call, fmt.Sprintf("the Grace of %q", c.Name), c.Grace)
	}
}
