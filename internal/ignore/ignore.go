// Package ignore reads the //belay:ignore comments of a Go file, which tell
// "belay audit" and "belay inject" not to report a finding.
package ignore

import (
	"go/ast"
	"go/token"
	"iter"
	"slices"
	"strings"
)

// InjectKinds lists the kinds of finding that "belay inject" reports. A
// directive may name them as it names the rules of the audit.
var InjectKinds = []string{"hang", "leak", "panic", "race", "silent", "spin", "unclosed"}

// Covers reports whether a directive in file ignores rule at the given line.
// The file must have been parsed with its comments. Lines are numbered as by
// [token.FileSet.Position], which obeys //line comments.
func Covers(fset *token.FileSet, file *ast.File, rule string, line int) bool {
	for d := range Directives(file) {
		if d.Reason != "" && !d.Plain && slices.Contains(d.Rules, rule) && d.targetLine(fset, file) == line {
			return true
		}
	}
	return false
}

// A Directive is a comment of the form
//
//	//belay:ignore RULE[,RULE...] reason
//
// or a faulty attempt at one. It has an effect only if it has a Reason and is
// not Plain.
type Directive struct {
	Comment *ast.Comment
	Rules   []string
	Reason  string

	// Plain is set for "// belay:ignore" and "/*belay:ignore", which Go's tools
	// treat as ordinary comments.
	Plain bool

	group *ast.CommentGroup
}

// Directives returns an iterator over the directives in file, including the
// faulty ones.
func Directives(file *ast.File) iter.Seq[Directive] {
	return func(yield func(Directive) bool) {
		for _, group := range file.Comments {
			for _, c := range group.List {
				if d, ok := parse(c, group); ok && !yield(d) {
					return
				}
			}
		}
	}
}

// parse returns the directive in c, and reports whether there is one.
func parse(c *ast.Comment, group *ast.CommentGroup) (Directive, bool) {
	const keyword = "belay:ignore"
	text, block := c.Text[2:], strings.HasPrefix(c.Text, "/*")
	if block {
		text = strings.TrimSuffix(text, "*/")
	}
	trimmed := strings.TrimSpace(text)
	if !strings.HasPrefix(trimmed, keyword) {
		return Directive{}, false
	}
	own, _, _ := strings.Cut(trimmed, " //") // a second comment on the line is not a reason
	words := strings.Fields(own)
	if words[0] != keyword {
		return Directive{}, false
	}
	d := Directive{Comment: c, Plain: block || !strings.HasPrefix(text, trimmed), group: group}
	words = words[1:]
	for more := true; more && len(words) > 0; words = words[1:] {
		d.Rules = append(d.Rules, strings.FieldsFunc(words[0], func(r rune) bool { return r == ',' })...)
		more = strings.HasSuffix(words[0], ",")
	}
	d.Reason = strings.Join(words, " ")
	return d, true
}

// targetLine returns the line that d applies to. That is its own line if it
// follows code there, and otherwise the line below its group of comments.
func (d Directive) targetLine(fset *token.FileSet, file *ast.File) int {
	own := fset.Position(d.Comment.Pos()).Line
	precedes := func(pos token.Pos) bool {
		return pos <= d.Comment.Pos() && fset.Position(pos).Line == own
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
