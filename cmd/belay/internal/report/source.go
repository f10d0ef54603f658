package report

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"strings"
	"unicode/utf16"
)

// sources holds the files that have been read so far, by name.
type sources map[string]*source

// A source is the text and syntax of a file. A //line comment can place a
// finding in a file that is missing or is not Go, so either may be empty.
type source struct {
	lines  []string
	fset   *token.FileSet
	syntax *ast.File
}

func (s sources) get(name string) *source {
	if s[name] == nil {
		data, _ := os.ReadFile(name)
		text := strings.ReplaceAll(string(data), "\r\n", "\n")
		src := &source{lines: strings.Split(text, "\n"), fset: token.NewFileSet()}
		src.syntax, _ = parser.ParseFile(src.fset, name, text, parser.ParseComments|parser.SkipObjectResolution)
		s[name] = src
	}
	return s[name]
}

// line returns the text of line n, or "" if there is no such line.
func (s *source) line(n int) string {
	if n < 1 || n > len(s.lines) {
		return ""
	}
	return s.lines[n-1]
}

// utf16Column converts a column from bytes to UTF-16 code units. A column that
// is not in the file is returned unchanged.
func (s *source) utf16Column(line, column int) int {
	text := s.line(line)
	if column < 1 || column-1 > len(text) {
		return column
	}
	return len(utf16.Encode([]rune(strings.TrimPrefix(text[:column-1], byteOrderMark)))) + 1
}

const byteOrderMark = "\ufeff"

// span returns the start and end of n in the file, ignoring //line comments.
func (s *source) span(n ast.Node) (start, end token.Position) {
	return s.fset.PositionFor(n.Pos(), false), s.fset.PositionFor(n.End(), false)
}

// code returns the text of line n without its comments, and with one space for
// each run of white space.
func (s *source) code(n int) string {
	text := []byte(s.line(n))
	for _, group := range s.syntax.Comments {
		for _, c := range group.List {
			start, end := s.span(c)
			for i := range text {
				afterStart := start.Line < n || start.Line == n && start.Column <= i+1
				beforeEnd := n < end.Line || n == end.Line && i+1 < end.Column
				if afterStart && beforeEnd {
					text[i] = ' '
				}
			}
		}
	}
	return strings.Join(strings.Fields(strings.TrimPrefix(strings.ToValidUTF8(string(text), "\ufffd"), byteOrderMark)), " ")
}

// function returns the name of the function declared around line n, such as
// "Dial" or "Server.Run". It returns "" if there is none.
func (s *source) function(n int) string {
	for _, decl := range s.syntax.Decls {
		fn, ok := decl.(*ast.FuncDecl)
		if !ok {
			continue
		}
		if start, end := s.span(fn); n < start.Line || end.Line < n {
			continue
		}
		if fn.Recv.NumFields() == 0 {
			return fn.Name.Name
		}
		receiver, _, _ := strings.Cut(types.ExprString(fn.Recv.List[0].Type), "[")
		return strings.Trim(receiver, "(*)") + "." + fn.Name.Name
	}
	return ""
}
