package ignore

import (
	"go/ast"
	"go/token"
	"iter"
	"strings"
)

// A directive is a comment of the form
//
//	//belay:ignore RULE[,RULE...] reason
//
// or an attempt at one.
type directive struct {
	comment *ast.Comment
	group   *ast.CommentGroup
	rules   []string
	reason  string
	prose   bool // written "// belay:ignore" or "/*belay:ignore", which is no directive to the Go tools
}

func directives(file *ast.File) iter.Seq[directive] {
	return func(yield func(directive) bool) {
		for _, group := range file.Comments {
			for _, c := range group.List {
				text, block := c.Text[2:], strings.HasPrefix(c.Text, "/*")
				if block {
					text = strings.TrimSuffix(text, "*/")
				}
				bare := strings.TrimSpace(text)
				if !strings.HasPrefix(bare, "belay:ignore") {
					continue
				}
				own, _, _ := strings.Cut(bare, " //") // a further comment is no reason
				words := strings.Fields(own)
				if words[0] != "belay:ignore" {
					continue
				}
				d := directive{comment: c, group: group, prose: block || !strings.HasPrefix(text, bare)}
				words = words[1:]
				for more := true; more && len(words) > 0; words = words[1:] {
					d.rules = append(d.rules, strings.FieldsFunc(words[0], func(r rune) bool { return r == ',' })...)
					more = strings.HasSuffix(words[0], ",")
				}
				d.reason = strings.Join(words, " ")
				if !yield(d) {
					return
				}
			}
		}
	}
}

// line returns the line that d excuses: its own if code precedes it there, and
// otherwise the one below the comments that it is among.
func (d directive) line(fset *token.FileSet, file *ast.File) int {
	own := fset.Position(d.comment.Pos()).Line
	precedes := func(pos token.Pos) bool {
		return pos <= d.comment.Pos() && fset.Position(pos).Line == own
	}
	trailing := false
	ast.Inspect(file, func(n ast.Node) bool {
		if _, comment := n.(*ast.CommentGroup); n == nil || comment {
			return false
		}
		trailing = trailing || precedes(n.Pos()) || precedes(n.End())
		return !trailing
	})
	if trailing {
		return own
	}
	return fset.Position(d.group.End()).Line + 1
}
