package orphanresource

import (
	_ "embed"
	"fmt"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the orphanresource rule.
var Analyzer = model.Rule(doc, check)

const message = "when the waiter leaves on cancel, nobody releases the %s that this goroutine acquires, so it leaks; " +
	"release the late result, in the goroutine or in a receiver left behind"

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call, model.Send, model.Recv) {
		if n.Thread().Kind != model.Goroutine {
			continue
		}
		if r := n.Acquires(); r != nil && r.Kind != model.Place && handedOver(r) && orphaned(r) {
			pass.Flag(n, fmt.Sprintf(message, r.Kind))
		}
	}
}

// handedOver reports whether the goroutine leaves the release to its waiter.
func handedOver(r *model.Resource) bool {
	own := r.At.Thread()
	delivery := func(n *model.Node) bool { return n.Op == model.Send && n.Args[1].Holds(r.Value) }
	if r.Kind == model.Handle && !own.Does(func(n *model.Node) bool {
		return delivery(n) && !n.Args[0].Escapes() && !n.Args[0].Given() ||
			n.Op == model.Store && n.Args[1].Holds(r.Value) && slices.ContainsFunc(n.Args[0].Origins(), func(place *model.Node) bool {
				return place.Base().Thread() != own
			})
	}, model.Send, model.Store) {
		return false
	}
	return !r.At.Flow().Any(func(n *model.Node) bool {
		if n.In(own) == nil {
			return n.Thread().Kind > model.Goroutine && r.ReleasedBy(n)
		}
		if r.Kind == model.Handle && n.Publishes(r.Value) {
			return true
		}
		if !r.ReleasedBy(n) {
			return false
		}
		// A release after a later step has failed does nothing for a success,
		// and one that competes with a buffered send may lose.
		return n.InDefer() != nil || n.Guard(func(g *model.Node) bool {
			return g.Thread() == own && (failure(g) || g.IsCase() && slices.ContainsFunc(g.Select().Args, roomy))
		}) == nil
	}, model.Call, model.Go, model.Send, model.Recv, model.Store)
}

func failure(n *model.Node) bool {
	err := n.Fails()
	return err != nil && !err.From("context.Context.Err", "context.Cause")
}

func roomy(c *model.Node) bool {
	capacity, _ := c.Args[0].Capacity()
	return c.Op == model.Send && capacity > 0
}

// orphaned reports whether the waiter can leave without seeing to r.
func orphaned(r *model.Resource) (left bool) {
	r.At.Abandoned(func(n *model.Node, p *model.Path) bool {
		if r.ReleasedBy(n) || r.Bound() && p.Ended(r.At.Work()) {
			return false
		}
		if t := n.Started(); t != nil && t != r.At.Thread() && t.Does(func(m *model.Node) bool {
			return r.ReleasedBy(m) || m.Joins(r.At) && r.Kind == model.Handle && passedOn(t, r)
		}, model.Call, model.Send, model.Recv) {
			return false
		}
		left = left || n.Exits() && (r.Kind != model.Handle || !p.Returns(n, r.Value))
		return !left
	})
	return left
}

// passedOn reports whether t gives the resource to code that may release it.
func passedOn(t *model.Thread, r *model.Resource) bool {
	return t.Does(func(n *model.Node) bool {
		return n.Publishes(r.Value) || n.Opaque() && !n.Logs() && n.Takes(r.Value)
	}, model.Call, model.Store, model.Send)
}
