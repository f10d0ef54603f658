package groupctx

import (
	_ "embed"
	"slices"

	"github.com/belay/belay/audit/internal/model"
)

//go:embed doc.go
var doc string

// Analyzer is the groupctx rule.
var Analyzer = model.Rule(doc, check)

const message = "this context comes from errgroup.WithContext and is always canceled once that group's Wait has returned, so the work fails; " +
	"use the parent context, and give the group's a name of its own"

func check(pass *model.Pass, f *model.Flow) {
	for _, wait := range f.All(model.Call) {
		if !wait.Calls("errgroup.Group.Wait") {
			continue
		}
		for _, group := range wait.Args[0].Origins() {
			if made := group.Maker(); made.Calls("errgroup.WithContext") && made.Result(model.Context) != nil {
				after(pass, wait, made, made.Result(model.Context))
			} else if ctx := sibling(group); ctx != nil {
				after(pass, wait, wait, ctx)
			}
		}
	}
}

// sibling returns the context that is kept in the same struct as the group, if
// the package only ever assigns the two from errgroup.WithContext.
func sibling(group *model.Node) *model.Node {
	paired := func(o *model.Node) bool { return o.Usage().MadeBy("golang.org/x/sync/errgroup.WithContext") }
	if !paired(group) {
		return nil
	}
	for _, load := range group.Flow().All(model.Load) {
		if ctx := load.Origin(); load.Type.Is(model.Context) && ctx != nil && ctx.Base() == group.Base() && paired(ctx) {
			return ctx
		}
	}
	return nil
}

// after reports the first use of ctx on each way from wait until made runs again.
func after(pass *model.Pass, wait, made, ctx *model.Node) {
	var use *model.Node
	uses := func(n *model.Node) bool {
		given := n.Heeds()
		if n == made && slices.Contains(n.Args[0].Origins(), ctx) { // the next group is born canceled
			given = ctx
		}
		if given.Derives(ctx) && !n.Calls("context.Cause") && (n.Polls() == nil || !explains(n, wait)) {
			use = n
		}
		return use == n
	}
	wait.Walk(func(n *model.Node, _ *model.Path) bool {
		if t := n.Started(); uses(n) || t != nil && t.Kind == model.Goroutine && t.Does(uses, model.Call, model.Go, model.Recv) {
			if model.Meet(use, wait, made) {
				pass.Flag(use.Top(), message)
			}
			return false
		}
		return n != made
	})
}

// explains reports whether the context's error is read only after Wait failed.
func explains(n, wait *model.Node) bool {
	return n.Guard(func(g *model.Node) bool { return g.Fails() != nil && g.Fails().Is(wait) }) != nil
}
