package inject

import (
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
)

// receiversLeaveOnCancel reports whether the statement at p sends on an unexported
// field, and each receive from that field is in a select statement that also waits
// for a context in a field. Once that context has ended, no call is sure to receive.
func (src *source) receiversLeaveOnCancel(p position) bool {
	field := src.fieldSentOn(p)
	if field == nil || field.Exported() {
		return false
	}
	leaving, other := 0, 0
	for path, f := range src.prog.Files {
		if filepath.Dir(path) != filepath.Dir(p.file) {
			continue
		}
		ast.PreorderStack(f.Syntax, nil, func(n ast.Node, outer []ast.Node) bool {
			use, _ := n.(*ast.SelectorExpr)
			// Compare positions, since a package's variant with tests has objects of its own.
			if v := selectedField(f.Info, use); v == nil || v.Pos() != field.Pos() {
				return true
			}
			switch {
			case isSendingUse(f.Info, use, outer[len(outer)-1]):
			case isReceivedUnlessCanceled(f.Info, outer):
				leaving++
			default:
				other++
			}
			return true
		})
	}
	return leaving > 0 && other == 0
}

// fieldSentOn returns the field on which the statement at p sends, or nil.
func (src *source) fieldSentOn(p position) *types.Var {
	for _, n := range src.enclosing(p) {
		if send, ok := n.(*ast.SendStmt); ok {
			channel, _ := ast.Unparen(send.Chan).(*ast.SelectorExpr)
			return selectedField(src.prog.Files[p.file].Info, channel)
		}
	}
	return nil
}

// selectedField returns the field that e selects, or nil. e may be nil.
func selectedField(info *types.Info, e *ast.SelectorExpr) *types.Var {
	if e == nil {
		return nil
	}
	if v, ok := info.Uses[e.Sel].(*types.Var); ok && v.IsField() {
		return v
	}
	return nil
}

// isSendingUse reports whether parent sets channel, sends on it or closes it.
func isSendingUse(info *types.Info, channel ast.Expr, parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.AssignStmt:
		return slices.Contains(parent.Lhs, channel)
	case *ast.SendStmt:
		return parent.Chan == channel
	case *ast.CallExpr:
		id, ok := parent.Fun.(*ast.Ident)
		return ok && info.Uses[id] == types.Universe.Lookup("close")
	}
	return false
}

// isReceivedUnlessCanceled reports whether the nodes around a channel, outermost
// first, make it a case of a select statement that also waits for a context in a field.
func isReceivedUnlessCanceled(info *types.Info, outer []ast.Node) bool {
	// They end with the select's body, the clause, its statement and the receive.
	if len(outer) < 4 {
		return false
	}
	outer = outer[len(outer)-4:]
	clause, isCase := outer[1].(*ast.CommClause)
	receive, isUnary := outer[3].(*ast.UnaryExpr)
	if !isCase || clause.Comm != outer[2] || !isUnary || receive.Op != token.ARROW {
		return false
	}
	return slices.ContainsFunc(outer[0].(*ast.BlockStmt).List, func(s ast.Stmt) bool {
		comm := s.(*ast.CommClause).Comm
		return comm != nil && usesContextField(info, comm)
	})
}

func usesContextField(info *types.Info, s ast.Stmt) bool {
	for n := range ast.Preorder(s) {
		e, _ := n.(*ast.SelectorExpr)
		if v := selectedField(info, e); v != nil && typeName(v.Type()) == "context.Context" {
			return true
		}
	}
	return false
}
