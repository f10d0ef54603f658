package deadcleanup

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the deadcleanup rule.
var Analyzer = model.Rule(doc, check)

const message = "this cleanup is given a context that %s, so it fails when it is needed; " +
	"give it context.WithoutCancel(ctx) with a timeout of its own"

func check(pass *model.Pass, f *model.Flow) {
	var ended map[*model.Node]*model.Cancel
	for _, n := range f.All(model.Call, model.Go) {
		ctx := n.Work()
		if ctx == nil || ctx.Endless() || closesAnyway(n) || !n.Type.Is(model.Fails) && (!n.Cleans() || n.Says("close")) || n.Says("handle", "on") {
			continue
		}
		if ended == nil && cleans(n, nil) {
			ended = afterCancel(f)
		}
		if why, site := dead(n, ctx, ended[n]); site != nil && model.Meet(n, site) {
			call := n.Top()
			if !site.Frame.Own() {
				call = n
			}
			pass.Flag(call, fmt.Sprintf(message, why))
		}
	}
}

// closesAnyway recognizes the Close of a connection, whose context bounds only
// the farewell.
func closesAnyway(n *model.Node) bool {
	return strings.HasPrefix(n.Name, "github.com/jackc/pgx") && n.Named("Close")
}

// afterCancel finds the calls that can be given a context known to have ended.
func afterCancel(f *model.Flow) map[*model.Node]*model.Cancel {
	ended, otherwise := map[*model.Node]*model.Cancel{}, map[*model.Node]bool{}
	for _, t := range f.Threads {
		t.Frame.Entry().Walk(func(n *model.Node, p *model.Path) bool {
			if c := p.Cancel; c != nil && p.Ended(n.Work()) && n != c.Source && (ended[n] == nil || c.At.Dominates(n)) &&
				(c.Kind != model.Failed || c.At.Dominates(n)) && (n.Loop() == nil || !n.Loop().Has(c.Source) || c.At.Dominates(n)) {
				ended[n] = c
			} else if c == nil && n.Work() != nil {
				otherwise[n] = true
			}
			return true
		})
	}
	// A cancel that only a callee saw is no reason for a call that runs anyway.
	maps.DeleteFunc(ended, func(n *model.Node, c *model.Cancel) bool { return otherwise[n] && !c.At.Frame.Own() })
	return ended
}

// dead says why the context of n has ended, and returns the step that shows it.
func dead(n, ctx *model.Node, c *model.Cancel) (why string, site *model.Node) {
	const certain, reason = "has already ended", "may be the very reason for the failure"
	if start := n.Thread().Frame.Site; n.Thread().Kind == model.OnCancel && ctx.Derives(start.Args[0]) {
		return certain, start
	}
	if g := n.Guard(func(g *model.Node) bool {
		seen := g.Cancel()
		if seen == nil || seen.Kind > model.Checked || seen.Source.Work() != nil {
			return ctx.Derives(g.Cancels())
		}
		return ctx.Derives(seen.Ctx) || relays(seen.Ctx, ctx) && cleans(n, g)
	}); g != nil && !slices.ContainsFunc(ctx.Roots(), g.Dominates) && (cleans(n, g) || g.Op != model.Call && (n.Method || n.Callee != 0)) {
		return certain, g
	}
	if c != nil && cleans(n, c.At) {
		if c.Kind == model.Failed {
			return reason, c.At
		}
		return certain, c.At
	}
	if g := n.Guard(func(g *model.Node) bool { return groupFailed(g, ctx) }); g != nil && cleans(n, g) {
		return reason, g
	}
	if d := n.InDefer(); d != nil && (cleans(n, d) || n.Top() == n && (n.Method || n.Callee != 0)) && usedBefore(ctx, d) {
		return "may have ended by the time the deferred call runs", d
	}
	return "", nil
}

// groupFailed reports whether the branch n has found that a group failed whose
// work runs under ctx.
func groupFailed(n, ctx *model.Node) bool {
	wait := n.Fails()
	return wait != nil && wait.Waits() && n.Flow().Any(func(m *model.Node) bool { return m.Work().Derives(ctx) && wait.Joins(m) }, model.Call)
}

// relays reports whether child is a group's context that ends when parent does.
func relays(child, parent *model.Node) bool {
	return child != nil && child.From("errgroup.WithContext") && child.Derives(parent) && parent.Callers()
}

// cleans reports whether n, or a call that leads to it since from, is a cleanup.
func cleans(n, from *model.Node) bool {
	for at := range n.Stack() {
		if from != nil && from != at && from.Under(at) {
			break
		}
		if at.Op == model.Call && at.Cleans() || (from == nil || from.Watches() != nil) && at.Says("save", "commit", "persist", "checkpoint", "sync") {
			return true
		}
	}
	if n.Named("Do") { // the method is in the request
		return n.Flow().Any(func(m *model.Node) bool {
			return m.Calls("net/http.NewRequestWithContext") && m.Cleans() && n.Takes(m.Results()[0])
		}, model.Call)
	}
	return false
}

// usedBefore reports whether ctx can end while the function that defers d runs.
func usedBefore(ctx, d *model.Node) bool {
	return ctx.Callers() || d.Flow().Any(func(n *model.Node) bool {
		return n.InDefer() == nil && ctx.Derives(n.Heeds()) && !n.Heeds().Endless()
	}, model.Call, model.Recv)
}
