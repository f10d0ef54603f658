package explorer

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/stack"
)

// looksForOutsideUse reports whether p's run should call warnOfOutsideUse.
func (p *probe) looksForOutsideUse() bool { return p.target.phase == untouched && !p.trial.RealTime }

// warnOfOutsideUse prints a warning if the calls that led to a use of ctx in a
// bubble seem to use the network, or a client that was made outside the bubble.
// The sign of such a client is that its package has a goroutine out there.
//
// That use may end in a fatal error, during the run or when the test closes the
// client. No code runs after a fatal error and the test's log is lost, so the
// warning goes to standard error, and in advance.
func (e *exploration) warnOfOutsideUse(calls callsite.Stack) {
	calls, caller := calls.ThroughUser()
	if caller == nil || len(calls) < 2 {
		return
	}
	callee := calls[len(calls)-2]
	if callee.Owner != callsite.Standard && callee.Owner != callsite.Dependency || callee.InPackage("context") {
		return
	}
	pkg := packageOf(callee.Function)
	if _, checked := e.checkedPackages.LoadOrStore(pkg, true); checked {
		return
	}
	dials := slices.ContainsFunc(calls, func(f *callsite.Frame) bool { return f.InPackage("net") })
	if dials || runsOutsideBubbles(pkg) {
		fmt.Fprintf(os.Stderr, outsideWarning, e.testName, e.siteOf(caller), pkg)
	}
}

const outsideWarning = `%s: %s calls %s in virtual time, and seems to use real I/O or something made outside the scenario.
    If so, pass testutil.RealTime(). Otherwise cancels are missed, and a fatal error about a synctest bubble may follow.
`

// packageOf returns the import path in the full name of a function.
func packageOf(function string) string {
	dir, name := path.Split(function)
	name, _, _ = strings.Cut(name, ".")
	return dir + name
}

// runsOutsideBubbles reports whether pkg, or a package below it, started a
// goroutine that is in no bubble.
func runsOutsideBubbles(pkg string) bool {
	return slices.ContainsFunc(stack.All(), func(g stack.Goroutine) bool {
		creator, _ := g.Creator()
		return g.Bubble == 0 && strings.HasPrefix(packageOf(creator.Function)+"/", pkg+"/")
	})
}
