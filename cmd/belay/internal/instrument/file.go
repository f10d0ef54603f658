package instrument

import (
	"bytes"
	"cmp"
	"fmt"
	"go/ast"
	"go/build/constraint"
	"go/token"
	"go/types"
	"go/version"
	"slices"
	"strings"
)

// A File is one of the user's source files, and the changes to be made in its copy.
//
// A change only inserts text. So every expression is still evaluated once and in
// its place, and go statements, defer statements and method values keep their
// meaning. Line directives give the old text its old file, line and column.
type File struct {
	Path       string
	ImportPath string // of its package
	Syntax     *ast.File
	Types      *types.Package
	Info       *types.Info
	Sites      []*Site // set by [Program.MarkSites]

	prog       *Program
	module     *Module
	source     []byte
	embedded   bool // the program holds its text, so that must not change
	insertions []insertion
	imports    []string // declarations to add
	trailer    string   // declarations to add at the end
}

// IsTest reports whether f is a _test.go file.
func (f *File) IsTest() bool { return strings.HasSuffix(f.Path, "_test.go") }

// PathInModule returns the import path of f's package without the module's path.
func (f *File) PathInModule() string {
	if f.module == nil {
		return ""
	}
	return strings.TrimPrefix(f.ImportPath, f.module.Path)
}

// An insertion is text that goes before or after a node.
type insertion struct {
	at, otherEnd token.Pos
	order        int // when it was added
	text         string
}

// Wrap puts text before and after n. If n is wrapped again, the later text goes
// outside the earlier.
func (f *File) Wrap(n ast.Node, before, after string) {
	order := len(f.insertions)
	f.insertions = append(f.insertions, insertion{n.Pos(), n.End(), -order, before}, insertion{n.End(), n.Pos(), order, after})
}

// Insert puts text at pos: after anything that is wrapped around the code before
// pos, and before anything that is wrapped around the code after it.
func (f *File) Insert(pos token.Pos, text string) {
	f.insertions = append(f.insertions, insertion{pos, pos, len(f.insertions), text})
}

// Import adds an import of path under the given name, unless it has been added.
func (f *File) Import(name, path string) {
	if decl := fmt.Sprintf("; import %s %q", name, path); !slices.Contains(f.imports, decl) {
		f.imports = append(f.imports, decl)
		f.Insert(f.Syntax.Name.End(), decl)
	}
}

// compareInsertions orders insertions so that they nest as their nodes do. At one
// position, closing text comes first, innermost first, and opening text comes
// last, outermost first.
func compareInsertions(a, b insertion) int {
	return cmp.Or(
		cmp.Compare(a.at, b.at),
		cmp.Compare(cmp.Compare(a.otherEnd, a.at), cmp.Compare(b.otherEnd, b.at)),
		cmp.Compare(b.otherEnd, a.otherEnd),
		cmp.Compare(a.order, b.order),
	)
}

// rewrite returns the text of f's copy, or nil if f needs no copy.
func (f *File) rewrite() []byte {
	if len(f.insertions) == 0 || f.embedded {
		return nil
	}
	var out bytes.Buffer
	source := f.source
	if !f.allowsGenerics() {
		// This selects the language of Go 1.21, which changes the meaning of no
		// older code. The file's own constraints are known to be satisfied.
		out.WriteString("//go:build go1.21\n\n")
		source = f.withoutConstraints()
	}
	fmt.Fprintf(&out, "//line %s:1:1\n", f.Path)

	copied := len(source) - len(bytes.TrimPrefix(source, []byte("\uFEFF"))) // a byte order mark must come first or not at all
	slices.SortFunc(f.insertions, compareInsertions)
	for _, in := range f.insertions {
		offset := f.offset(in.at)
		out.Write(source[copied:offset])
		out.WriteString(in.text)
		if at := f.prog.Fset.Position(in.at); at.Column > 0 {
			fmt.Fprintf(&out, "/*line :%d:%d*/", at.Line, at.Column)
		}
		copied = offset
	}
	out.Write(source[copied:])
	out.WriteString(f.trailer)
	return out.Bytes()
}

func (f *File) offset(pos token.Pos) int { return f.prog.Fset.File(pos).Offset(pos) }

// allowsGenerics reports whether f's version of the language has type parameters.
// A file that asks for any version in a build constraint gets at least Go 1.21.
func (f *File) allowsGenerics() bool {
	return f.module == nil || f.Syntax.GoVersion != "" ||
		version.Compare("go"+cmp.Or(f.module.GoVersion, "1.16"), "go1.18") >= 0
}

// withoutConstraints returns f's source with blanks in place of its build constraints.
func (f *File) withoutConstraints() []byte {
	source := bytes.Clone(f.source)
	for _, group := range f.Syntax.Comments {
		for _, c := range group.List {
			if c.Pos() < f.Syntax.Package && (constraint.IsGoBuild(c.Text) || constraint.IsPlusBuild(c.Text)) {
				copy(source[f.offset(c.Pos()):], strings.Repeat(" ", len(c.Text)))
			}
		}
	}
	return source
}
