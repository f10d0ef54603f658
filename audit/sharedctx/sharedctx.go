package sharedctx

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the sharedctx rule.
var Analyzer = model.Rule(doc, check)

const (
	repair = "; run it on context.WithoutCancel(ctx) with a timeout of its own"

	flight = "this work is shared by all callers but runs on the first one's context, so that caller's cancel fails the others" + repair
	once   = "this work runs once for all callers but on the first one's context, so that caller's cancel is remembered for good" + repair
)

func check(pass *model.Pass, f *model.Flow) {
	told := map[*model.Node]bool{}
	for _, n := range f.All(model.Call, model.Recv) {
		ctx := n.Heeds()
		if ctx == nil || n.Polls() != nil && !returned(n) {
			continue
		}
		for site := range n.Stack() {
			message := shared(site, n)
			if message == "" || !ctx.Callers() || !model.Meet(n, site) {
				continue
			}
			if !told[site] && !retries(site) {
				told[site] = true
				pass.Flag(n.Top(), message)
			}
		}
	}
}

func returned(n *model.Node) bool {
	return n.Flow().Any(func(m *model.Node) bool { return len(m.Args) > 0 && m.Args[len(m.Args)-1].Is(n) }, model.Return, model.Store)
}

// shared returns the message for the use n if site runs it for many callers.
func shared(site, n *model.Node) string {
	switch {
	case site == n:
	case site.Calls("singleflight.Group.Do", "singleflight.Group.DoChan") && outlives(site.Args[0]):
		return flight
	case n.Thread() != site.Thread() && site.Op != model.Closure, lifecycle(n):
	case site.Calls("sync.Once.Do") && outlives(site.Args[0]):
		return once
	case site.Op == model.Closure && site.Flow().Any(func(m *model.Node) bool {
		return m.Calls("sync.OnceFunc", "sync.OnceValue", "sync.OnceValues") && m.Args[0].Is(site) &&
			m.Flow().Any(func(s *model.Node) bool { return s.Publishes(m) && s.Args[0].Given() }, model.Store)
	}, model.Call):
		return once
	}
	return ""
}

// outlives reports whether other calls can have the same Once or group.
func outlives(v *model.Node) bool { return slices.ContainsFunc(v.Origins(), (*model.Node).Outside) }

// lifecycle reports whether the Once only makes a start or stop idempotent.
func lifecycle(n *model.Node) bool {
	verb := n.Flow().Root.Verb()
	return n.Cleans() || verb != "ServeHTTP" && model.Says(verb, "close", "stop", "shutdown", "run", "serve", "start", "release", "finish", "cleanup")
}

// retries reports whether a canceled attempt is made again: the Once is
// replaced, or the call is repeated when it failed with a context's error.
func retries(site *model.Node) bool {
	f := site.Flow()
	if site.Calls("sync.Once.Do") {
		return slices.ContainsFunc(site.Args[0].Origins(), func(o *model.Node) bool {
			return len(o.Stores()) > 0 && o.Op == model.Field || o.Op == model.Content && slices.ContainsFunc(o.Args[0].Stores(), site.Precedes)
		}) || f.Any(func(n *model.Node) bool {
			return n.Calls("builtin.delete", "sync.Map.Delete", "sync.Map.CompareAndDelete")
		}, model.Call)
	}
	return site.Loop() != nil && f.Any(func(n *model.Node) bool {
		return n.Cancel() != nil && n.Cancel().Kind == model.Checked && n.Cancel().Ctx == nil
	}, model.Branch)
}
