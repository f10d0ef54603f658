package inject

import (
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/internal/stack"
)

// leakFault returns a fault if the test has finished and left a background
// goroutine blocked in the module's code. Goroutines that leak together are
// usually waiting for each other, so they make one fault.
func (r *run) leakFault() *fault {
	if r.result == nil {
		return nil
	}
	var leaked []*goroutine
	for _, g := range r.state.goroutines {
		if r.isNew(g) && !g.fromTest && g.owner == moduleCode && g.isBlocked() && r.shouldHaveExited(g) {
			leaked = append(leaked, g)
		}
	}
	if len(leaked) == 0 {
		return nil
	}
	rank := func(g *goroutine) int {
		return slices.Index([]wait{onLock, onPipeWrite, onSend}, g.wait) // the likeliest cause is last
	}
	g := slices.MaxFunc(leaked, func(a, b *goroutine) int {
		if rank(a) != rank(b) {
			return rank(a) - rank(b)
		}
		return comparePositions(b.at, a.at)
	})
	f := newFault(kindLeak, g, "a goroutine is left blocked for good "+string(g.wait))
	f.isCertain = r.isFinal(g)
	r.addRelatives(f, g)
	if creator, ok := g.Creator(); ok && r.owner(creator) == moduleCode {
		f.notes = append(f.notes, positionOf(creator).remark("the goroutine is started here"))
	}
	for _, other := range leaked {
		if other.isStuck() == g.isStuck() && r.isFinal(other) {
			f.places = append(f.places, other.at)
		}
	}
	return f
}

func (r *run) shouldHaveExited(g *goroutine) bool {
	switch {
	case r.isDoubtfulRetry(g), r.isTestsProducer(g):
		return false
	case g.isStuck():
		// A failed test may have skipped the Close that drains a channel in a field.
		return r.passed() || g.ofCall && (!g.sharedState || r.returned != nil && r.returned.Failed || r.receiversLeaveOnCancel(g.at))
	case r.canceledAStop():
		return false
	case !r.passed():
		return g.ofCall && g.Leaked && !g.hasContext && r.leftNothingToClose()
	case g.hasContext:
		// It would exit with its own context, unless that was detached from the canceled one.
		return g.ofCall && g.Leaked
	case g.wait == onIO:
		return g.ofCall
	}
	// A goroutine that waits for the test's own code is the test's to end.
	return !r.any(func(other *goroutine) bool { return other.owner == testCode })
}

// isTestsProducer reports whether g is sending on a channel that the test got from
// a function that takes no context. It is then for the test to drain that channel.
func (r *run) isTestsProducer(g *goroutine) bool {
	creator, ok := g.Creator()
	if !ok || g.ofCall || g.ofRetry || g.wait != onSend || g.sharedState {
		return false
	}
	at := positionOf(creator)
	decl := r.function(at)
	if decl == nil {
		return false
	}
	fn, ok := r.prog.Files[at.file].Info.Defs[decl.Name].(*types.Func)
	return ok && returnsChannel(fn.Signature()) && paramIndex(fn.Signature(), "context.Context") < 0 && r.isUsedByTests(fn)
}

// unclosedFault returns a fault if the test has finished, and a file or socket
// that the module opened is still open.
func (r *run) unclosedFault() *fault {
	if r.result == nil || r.canceledAStop() {
		return nil
	}
	for _, g := range r.state.open {
		shouldBeClosed := r.passed() || g.ofCall && r.leftNothingToClose() ||
			g.ofCall && r.returned != nil && r.entries[r.plan.Call].isHandler
		if g.owner != moduleCode || !shouldBeClosed || isPooled(g) || r.isDoubtfulRetry(g) ||
			slices.ContainsFunc(r.test.baseline.state.open, func(old *goroutine) bool { return old.at == g.at }) {
			continue
		}
		f := newFault(kindUnclosed, g, "the file or socket that is opened here is never closed")
		f.isCertain = r.isFinal(g)
		return f
	}
	return nil
}

// leftNothingToClose reports whether the chosen call failed, and the test holds
// nothing through which it could release what that call started. Otherwise a test
// that fails may have skipped the cleanup.
func (r *run) leftNothingToClose() bool {
	fn := r.entries[r.plan.Call].callee
	return r.returned != nil && r.returned.Failed && fn != nil && fn.Signature().Recv() == nil &&
		!hasParam(fn, func(t types.Type) bool {
			switch t.(type) {
			case *types.Basic, *types.Slice, *types.Interface:
				return false
			}
			return true
		})
}

// isPooled reports whether a connection was opened for one of the standard
// library's pools, which keep it for the next caller.
func isPooled(opener *goroutine) bool {
	return slices.ContainsFunc(opener.calls, func(f stack.Frame) bool {
		return strings.HasPrefix(f.Function, "net/http.(*Transport).") || strings.HasPrefix(f.Function, "database/sql.(*DB).openNewConnection")
	})
}
