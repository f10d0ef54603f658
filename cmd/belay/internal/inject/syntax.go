package inject

// This file answers questions about the code at a line of a stack trace.

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/instrument"
)

// enclosing returns the nodes whose lines include p, outermost first.
func (src *source) enclosing(p position) (nodes []ast.Node) {
	f := src.prog.Files[p.file]
	if f == nil {
		return nil
	}
	ast.Inspect(f.Syntax, func(n ast.Node) bool {
		if n == nil || src.position(n.Pos()).line > p.line || src.position(n.End()).line < p.line {
			return false
		}
		nodes = append(nodes, n)
		return true
	})
	return nodes
}

// function returns the declaration that includes p, or nil.
func (src *source) function(p position) *ast.FuncDecl {
	for _, n := range src.enclosing(p) {
		if decl, ok := n.(*ast.FuncDecl); ok {
			return decl
		}
	}
	return nil
}

// functionStart returns the first line of the innermost function around p.
func (src *source) functionStart(p position) position {
	for _, n := range slices.Backward(src.enclosing(p)) {
		switch n := n.(type) {
		case *ast.FuncLit:
			return src.position(n.Pos())
		case *ast.FuncDecl:
			return src.position(n.Body.Pos())
		}
	}
	return p
}

// followsCancel reports whether s is in a branch that is taken once a context is
// done, as ctx.Err is in "case <-ctx.Done(): return ctx.Err()".
func (src *source) followsCancel(s *site) bool {
	f := src.prog.Files[s.file]
	checks := func(n ast.Node, method string) bool {
		return n != nil && slices.ContainsFunc(f.Sites, func(other *instrument.Site) bool {
			return n.Pos() <= other.Pos && other.End <= n.End() && n.End() <= s.pos && strings.HasSuffix(other.Label, method)
		})
	}
	return slices.ContainsFunc(src.enclosing(s.position), func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.CommClause:
			return checks(n.Comm, "Done")
		case *ast.IfStmt:
			return checks(n.Init, "Err") || checks(n.Cond, "Err")
		}
		return false
	})
}

// openLoops returns the loops around p, within its function, that have no
// obvious end: those that neither range nor count. The innermost is last.
func (src *source) openLoops(p position) (loops []position) {
	for _, n := range src.enclosing(p) {
		switch n := n.(type) {
		case *ast.FuncLit:
			if src.position(n.Pos()).line < p.line {
				loops = nil
			}
		case *ast.ForStmt:
			if !counts(n) {
				loops = append(loops, src.position(n.Pos()))
			}
		}
	}
	return loops
}

// counts reports whether loop steps a counter towards a limit.
func counts(loop *ast.ForStmt) bool {
	switch post := loop.Post.(type) {
	case *ast.IncDecStmt:
		return loop.Cond != nil
	case *ast.AssignStmt:
		return loop.Cond != nil && post.Tok != token.ASSIGN
	}
	return false
}

// A channelWait describes a receive or a select statement.
type channelWait struct {
	lines       [2]int // the first and last line of its cases
	sends       bool
	hasTimer    bool
	hasContext  bool
	sharedState bool // it waits on a channel in a field, other than a timer's or a context's
	isBuffered  bool // that channel may be buffered, and so may hold slots or tokens
}

// channelWaitAt describes the channel operations at p.
func (src *source) channelWaitAt(p position) channelWait {
	w := channelWait{lines: [2]int{p.line, p.line}}
	f := src.prog.Files[p.file]
	operand := func(ch ast.Expr) {
		t, _ := f.Info.TypeOf(ch).Underlying().(*types.Chan)
		_, isField := ast.Unparen(ch).(*ast.SelectorExpr)
		switch {
		case t == nil:
		case typeName(t.Elem()) == "time.Time":
			w.hasTimer = true
		case typeName(t) == "<-chan struct{}": // a context's Done, or a value taken from it
			w.hasContext = true
		case isField:
			w.sharedState = true
			w.isBuffered = w.isBuffered || typeName(t.Elem()) == "struct{}" || src.makesBuffered(f.Info, t)
		}
	}
	operation := func(n ast.Node) {
		switch n := n.(type) {
		case *ast.SendStmt:
			w.sends = true
			operand(n.Chan)
		case *ast.RangeStmt:
			operand(n.X)
		case *ast.UnaryExpr:
			if n.Op == token.ARROW {
				operand(n.X)
			}
		}
	}
	for _, n := range src.enclosing(p) {
		if src.position(n.Pos()).line != p.line {
			continue
		}
		operation(n)
		if statement, ok := n.(*ast.SelectStmt); ok {
			for _, clause := range statement.Body.List {
				if comm := clause.(*ast.CommClause).Comm; comm != nil {
					w.lines[1] = src.position(comm.End()).line
					for n := range ast.Preorder(comm) {
						operation(n)
					}
				}
			}
		}
	}
	return w
}
