package nodiscard

import (
	_ "embed"
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/belay/belay/audit/internal/job"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/internal/owner"
)

//go:embed doc.go
var doc string

// Analyzer is the rule nodiscard.
var Analyzer = model.Rule(doc, check)

func check(pass *model.Pass, f *model.Flow) {
	for _, n := range f.All(model.Call) {
		switch {
		case n.Calls("belay/future.Race", "belay/future.Any", "belay/future.All", "belay/future.Map"),
			n.Calls("belay/future.Fanout.Race", "belay/future.Fanout.Any", "belay/future.Fanout.All") && !mayDiscard(n.Args[0]):
			if opens(pass, n) {
				pass.Flag(n, n.Verb()+" drops the results that it does not return, so nobody closes them; use a future.Fanout whose Discard does")
			}
		case n.Calls("belay/future.Go", "belay/future.Spawn", "belay/pool.Submit"):
			if opens(pass, n) && !looksAfter(n.Results()[0]) {
				pass.Flag(n, "this task has no discard hook, so nobody closes a result that comes after a canceled Await; close it in OnDiscard, and defer Stop")
			}
		case n.Calls("belay/future.Set.Close"):
			if ignored(n) && opens(pass, n) {
				pass.Flag(n, "Close returns the results that were not taken, and nobody closes them; range over them and close each")
			}
		}
	}
}

// mayDiscard reports whether the Fanout may have a hook.
func mayDiscard(fanout *model.Node) bool {
	return slices.ContainsFunc(fanout.Origins(), (*model.Node).Outside) || fanout.Flow().Any(func(n *model.Node) bool {
		return n.Args[0].Name == model.Belay+"future.Fanout.Discard" && !n.Args[1].IsZero()
	}, model.Store)
}

// looksAfter reports whether the task gets a hook, may get one elsewhere, or is
// certain to have its result received.
func looksAfter(task *model.Node) bool {
	return task.Flow().Any(func(n *model.Node) bool {
		return owner.HandsOn(n, task) || n.Calls("belay/future.Task.OnDiscard") && n.Args[0].Is(task) ||
			n.Calls("belay/future.Future.Await") && n.Args[1].Endless() &&
				slices.ContainsFunc(n.Args[0].Origins(), func(o *model.Node) bool { return o.Base() == task })
	}, model.Call, model.Go, model.Return, model.Store, model.Send)
}

func ignored(call *model.Node) bool {
	path := call.Syntax()
	i := slices.IndexFunc(path, func(n ast.Node) bool { _, ok := n.(*ast.CallExpr); return ok })
	if i < 0 {
		return false
	}
	switch parent := path[i+1].(type) {
	case *ast.ExprStmt, *ast.DeferStmt:
		return true
	case *ast.AssignStmt:
		return types.ExprString(parent.Lhs[0]) == "_"
	}
	return false
}

// opens reports whether the functions that the call n runs make values that
// must be closed.
func opens(pass *model.Pass, n *model.Node) bool {
	values, known := results(n)
	if known && !slices.ContainsFunc(values, func(v *model.Node) bool { return len(v.Origins()) > 0 && !v.Given() }) {
		return false
	}
	t := resultType(pass, n)
	if _, generic := t.(*types.TypeParam); generic && slices.ContainsFunc(values, func(v *model.Node) bool { return v.Type.Is(model.Closer) }) {
		return true
	}
	return t != nil && closable(t)
}

// results returns what the functions given to n return, and whether that is all.
func results(n *model.Node) (values []*model.Node, known bool) {
	last := n.Args[len(n.Args)-1]
	fns := []*model.Node{last}
	if last.Type.Is(model.Slice) {
		fns = nil
		for _, store := range n.Flow().All(model.Store) {
			if place := store.Args[0]; place.Op == model.Field && place.Args[0].Is(last) {
				fns = append(fns, store.Args[1])
			}
		}
	}
	known = len(fns) > 0
	for _, fn := range fns {
		bodies := job.Bodies(fn)
		known = known && bodies != nil
		for _, body := range bodies {
			for ret := range body.Returns() {
				values = append(values, ret.Args[0])
			}
		}
	}
	return values, known
}

// resultType returns the type argument T of the call n, or nil.
func resultType(pass *model.Pass, n *model.Node) types.Type {
	for _, node := range n.Syntax() {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			continue
		}
		if fn := typeutil.Callee(pass.TypesInfo, call); fn == nil || fn.Name() != n.Verb() {
			continue
		}
		t := pass.TypesInfo.TypeOf(call)
		if tuple, ok := t.(*types.Tuple); ok {
			t = tuple.At(0).Type()
		}
		if n.Named("All", "Map", "Close") {
			t = t.Underlying().(*types.Slice).Elem()
		}
		if n.Named("Go", "Spawn", "Submit") {
			t = t.(*types.Pointer).Elem()
		}
		if n.Named("Go", "Spawn", "Submit", "Close") { // a Task or a Result
			t = t.(*types.Named).TypeArgs().At(0)
		}
		return t
	}
	return nil
}

func closable(t types.Type) bool {
	return types.Unalias(t).String() == "*net/http.Response" || slices.ContainsFunc([]string{"Close", "Release", "Rollback"}, func(name string) bool {
		method, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		_, ok := method.(*types.Func)
		return ok
	})
}
