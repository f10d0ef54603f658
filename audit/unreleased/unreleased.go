package unreleased

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the unreleased rule.
var Analyzer = model.Rule(doc, check)

const message = "this return on cancel keeps the %s taken earlier, so it is never given back; release it here, or defer the release"

func check(pass *model.Pass, f *model.Flow) {
	if f.Root.Verb() == "main" {
		return // the process ends
	}
	for _, n := range f.All(model.Call, model.Send, model.Recv, model.Store) {
		if n.Thread().Kind > model.Goroutine {
			continue
		}
		if r := n.Acquires(); r != nil && n.Reaches((*model.Node).MayCancel) && taken(r) && tended(r) && !retaken(r) && !entrusted(r) {
			trace(pass, r)
		}
	}
}

// taken reports whether the function itself comes to hold r: it acquires it, or
// calls a helper that is there to do so.
func taken(r *model.Resource) bool {
	call := r.At.Top()
	switch {
	case call == r.At:
		return true
	case call.Thread() != r.At.Thread():
		return false
	case r.Kind == model.Handle:
		return slices.ContainsFunc(call.Results(), func(v *model.Node) bool { return v.Type.Is(model.Closer) && v.Holds(r.Value) }) &&
			!r.At.Flow().Any(func(n *model.Node) bool { return n.Under(call) && n.Publishes(r.Value) }, model.Store, model.Send)
	}
	// A summary may lack the callee that releases.
	return (r.At.Local() || r.At.Frame.Site == call) && !releasesIn(call, r)
}

// tended reports whether a handle is released or handed on somewhere. One that
// never is has no need of it, or leaks with no help from a cancel.
func tended(r *model.Resource) bool {
	return r.Kind != model.Handle || r.At.Flow().Any(func(n *model.Node) bool {
		return r.ReleasedBy(n) || n.Publishes(r.Value) || n.Started() != nil && passesOn(n, r)
	}, model.Call, model.Go, model.Return, model.Store, model.Send)
}

// releasesIn reports whether the inlined call may release r before it returns.
func releasesIn(call *model.Node, r *model.Resource) bool {
	return call.Leads(func(n *model.Node) bool { return r.ReleasedBy(n) && (n.Op != model.Recv || r.Kind != model.Place) })
}

// retaken reports whether the lock is the caller's, let go for a while.
func retaken(r *model.Resource) bool {
	return r.Kind == model.Lock && r.At.Flow().Any(func(n *model.Node) bool {
		return n.Named("Unlock", "RUnlock") && r.ReleasedBy(n) && n.Precedes(r.At) && n.Guard(func(g *model.Node) bool {
			return g.Named("Lock", "RLock", "TryLock") && g.Args[0].Is(n.Args[0])
		}) == nil
	}, model.Call)
}

// entrusted reports whether a thread that is already running sees to r, or the
// acquiring goroutine hands it to one that waits.
func entrusted(r *model.Resource) bool {
	return r.At.Flow().Any(func(n *model.Node) bool {
		return n.Thread() != r.At.Thread() && n.In(r.At.Thread()) != nil && !r.At.Precedes(n) && r.ReleasedBy(n)
	}, model.Call, model.Recv, model.Send)
}

func trace(pass *model.Pass, r *model.Resource) {
	told := map[*model.Cancel]bool{}
	r.At.Walk(func(n *model.Node, p *model.Path) bool {
		if n == r.At || r.ReleasedBy(n) || r.Missing(p) || n.Empty(r.At) || passesOn(n, r) {
			return false
		}
		// A callee that releases on some condition is given the benefit of the doubt.
		c := p.Cancel
		if (c != nil || n.Deferred) && releasesIn(n, r) ||
			c == nil && n.Op == model.Return && !n.Exits() && !r.At.Under(n.Frame.Site) && releasesIn(n.Frame.Site, r) {
			return false
		}
		// What is kept from round to round is kept by design, and a loop that
		// releases is taken to run.
		if loop := n.Opens(); loop != nil && (loop.Has(r.At) && !loop.Finite() || c != nil && !loop.Has(c.Source) && loop.Does(r.ReleasedBy)) {
			return false
		}
		if !n.Exits() || !p.Forced(n) || r.Bound() && p.Ended(r.At.Work()) {
			return true
		}
		// A cancel within the acquiring helper is that helper's to deal with.
		if helper := r.At.Top(); !model.Meet(r.At, c.At) || c.Source.Under(helper) && helper.Thread() == r.At.Thread() {
			return true
		}
		if !told[c] && c.Source != r.At && !signalsEnd(c, r) && !succeeds(n, p) && !returns(n, p, r) {
			told[c] = true
			pass.FlagFrom(n, fmt.Sprintf(message, r.Kind), r.At, "taken here")
		}
		return true
	}, r.Failure())
}

// passesOn reports whether n gives the resource a new owner.
func passesOn(n *model.Node, r *model.Resource) bool {
	if t := n.Started(); t != nil && t.Does(r.ReleasedBy, model.Call, model.Send, model.Recv, model.Store) {
		return true
	}
	held := r.Value
	switch {
	case r.Kind == model.Token && r.Entry != nil && !r.Entry.Type.Is(model.Signal):
		held = r.Entry
	case r.Kind != model.Handle:
		return n.Op == model.Go && n.Opaque()
	}
	if n.Op == model.Send || n.Op == model.Go || n.Started() != nil {
		return n.Takes(held) || n.Target() != nil && n.Target().Holds(held)
	}
	if n.Op == model.Store {
		return n.Publishes(held)
	}
	// A wrapper that is closed in its turn, or a callee out of sight.
	wraps := n.Type.Is(model.Fails) && n.Context() == nil && n.Result(model.Closer) != nil && (!n.Method || !n.Args[0].Is(held))
	return n.Opaque() && n.Takes(held) && (wraps || n.Unseen())
}

// succeeds reports whether the return tells the caller that it holds the resource.
func succeeds(ret *model.Node, p *model.Path) bool {
	if len(ret.Args) == 0 {
		return false
	}
	last := ret.Args[len(ret.Args)-1]
	truth, known := p.Truth(last)
	released := slices.ContainsFunc(ret.Flow().All(model.Call), func(n *model.Node) bool { return n.Named("Unlock", "RUnlock", "Release") })
	return known && (last.Type.Is(model.Error) && !truth || last.Type.Is(model.Bool) && truth) && p.Cancel.Kind >= model.Timer && !released
}

// returns reports whether ret gives the caller the resource or a way to release it.
func returns(ret *model.Node, p *model.Path, r *model.Resource) bool {
	return r.Kind == model.Handle && p.Returns(ret, r.Value) || r.Entry != nil && p.Returns(ret, r.Entry) ||
		slices.ContainsFunc(ret.Args, func(v *model.Node) bool { return v.Type.Is(model.Function) && !p.IsZero(v) })
}

// signalsEnd reports whether the context is one that the resource itself
// cancels, to tell that it has closed.
func signalsEnd(c *model.Cancel, r *model.Resource) bool {
	if c.Ctx == nil || c.Ctx.Origin() == nil || c.Ctx.Origin().Op != model.Extract {
		return false
	}
	stop := c.Ctx.Origin().Maker().Result(model.Function)
	return stop != nil && r.At.Top().Takes(stop)
}
