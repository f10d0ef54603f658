// Package owner finds the values of Belay that a function makes, and then
// neither releases nor hands on.
package owner

import (
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

// A Duty is a value that somebody must release.
type Duty struct {
	From     *model.Node   // the step after which it is owed
	Value    []*model.Node // under each of its [Aliases]
	Failure  *model.Node   // the error beside it, if any; nothing is owed unless that is nil
	Releases []string      // the methods that release it; none for a function, which is called

	// Lapses, if set, reports whether nothing is owed on a path from this step on.
	Lapses func(*model.Node, *model.Path) bool
}

// Neglected reports whether some path ends, or makes the value anew, with the
// duty undone. The end of main is not such a path. When in doubt it says no.
func (d Duty) Neglected(pass *model.Pass) bool {
	if d.inDeadField(pass) {
		return true
	}
	settlers := d.Settlers()
	if len(settlers) > 0 && d.collected() || slices.ContainsFunc(settlers, func(s *model.Node) bool { return s.Thread() != d.From.Thread() }) {
		return false // which value is released, or when, is beyond a walk
	}
	neglected := false
	d.From.Walk(func(at *model.Node, p *model.Path) bool {
		switch {
		case d.absent(at), d.stays(at), d.Lapses != nil && d.Lapses(at, p),
			slices.ContainsFunc(settlers, func(s *model.Node) bool { return d.leadsTo(at, s) }):
			return false
		case at == d.From:
			neglected = neglected || !d.collected()
			return false
		case at.Exits() && at.Frame.Func.Key != pass.Pkg.Path()+".main":
			neglected = true
		}
		return !neglected
	}, d.Failure)
	return neglected
}

// Settlers returns the steps that release the value or hand it on.
func (d Duty) Settlers() (settlers []*model.Node) {
	for _, n := range d.From.Flow().All(model.Call, model.Go, model.Return, model.Store, model.Send) {
		if d.releasedBy(n) || d.handedOnBy(n) {
			settlers = append(settlers, n)
		}
	}
	return settlers
}

func (d Duty) is(v *model.Node) bool { return slices.ContainsFunc(d.Value, v.Is) }

func (d Duty) handedOnBy(n *model.Node) bool {
	return slices.ContainsFunc(d.Value, func(v *model.Node) bool { return HandsOn(n, v) })
}

func (d Duty) releasedBy(n *model.Node) bool {
	if d.Releases == nil {
		return n.Target() != nil && d.is(n.Target())
	}
	return n.Method && n.Named(d.Releases...) && d.is(n.Args[0])
}

// leadsTo reports whether at is the settler, or a call or defer statement that
// holds it. A helper that can release the value is trusted to know when.
func (d Duty) leadsTo(at, settler *model.Node) bool {
	if deferred := settler.InDefer(); at.Op == model.Defer && deferred != nil {
		return deferred.Frame == at.Frame && deferred.Pos() == at.Pos()
	}
	return settler.Under(at)
}

// absent reports whether at is a branch on which there may be no value: it is
// nil, or unknown code has judged the error beside it.
func (d Duty) absent(at *model.Node) bool {
	if at.Op != model.Branch {
		return false
	}
	cond := at.Args[0]
	if d.Failure != nil && cond.Opaque() && cond.Takes(d.Failure) && (at.Index == 1 || !cond.Calls("errors.Is")) {
		return true
	}
	return cond.Op == model.Binary && cond.Args[1].IsZero() && (cond.Name == "==") == (at.Index == 1) && d.is(cond.Args[0])
}

// stays reports whether at leaves a helper that made the value, without it.
// That is judged in the helper's own flow.
func (d Duty) stays(at *model.Node) bool {
	return at.Op == model.Return && !at.Frame.Own() && d.From.Under(at.Frame.Site) && !at.Exits() && !slices.ContainsFunc(d.Value, at.Takes) ||
		at.Exits() && !at.Frame.Own() && d.From.Op != model.Entry
}

// collected reports whether the value is put in a slice or map.
func (d Duty) collected() bool {
	return d.From.Flow().Any(func(n *model.Node) bool {
		return n.Args[0].Op == model.Field && n.Args[0].Name == "[]" && slices.ContainsFunc(d.Value, n.Args[1].Holds)
	}, model.Store)
}

// Aliases returns v and the results of its OnDiscard, which returns its receiver.
func Aliases(v *model.Node) []*model.Node {
	aliases := []*model.Node{v}
	for _, n := range v.Flow().All(model.Call) {
		if n.Calls("belay/future.Task.OnDiscard", "belay/stream.Stream.OnDiscard") && slices.ContainsFunc(aliases, n.Args[0].Is) {
			aliases = append(aliases, n)
		}
	}
	return aliases
}
