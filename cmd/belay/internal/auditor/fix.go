package auditor

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/ast/astutil"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// A change is a file's content before and after its repairs.
type change struct {
	file          string
	before, after []byte
}

// planRepairs computes the changes that the findings suggest, without making
// them. A fix is applied completely or not at all. A finding whose fix overlaps
// an earlier one is returned in unfixed, and the next run can repair it.
func planRepairs(found []report.Finding) (changes []change, unfixed []report.Finding, err error) {
	edits := make(map[string][]report.Edit)
	for _, f := range found {
		if f.Fix == nil || slices.ContainsFunc(f.Fix.Edits, func(e report.Edit) bool { return overlaps(e, edits[e.File]) }) {
			unfixed = append(unfixed, f)
			continue
		}
		for _, e := range f.Fix.Edits {
			if !slices.Contains(edits[e.File], e) { // two fixes may add one import
				edits[e.File] = append(edits[e.File], e)
			}
		}
	}
	for _, file := range slices.Sorted(maps.Keys(edits)) {
		c := change{file: file}
		if c.before, err = os.ReadFile(file); err != nil {
			return nil, nil, err
		}
		if c.after, err = rewrite(c.before, edits[file]); err != nil {
			return nil, nil, fmt.Errorf("cannot repair %s, so no file was changed: %w", file, err)
		}
		changes = append(changes, c)
	}
	return changes, unfixed, nil
}

// overlaps reports whether e changes bytes that a different one of edits changes.
func overlaps(e report.Edit, edits []report.Edit) bool {
	return slices.ContainsFunc(edits, func(other report.Edit) bool {
		return e != other && e.Start < other.End && other.Start < e.End
	})
}

// rewrite applies edits to src and removes the imports that they leave unused.
// It keeps src's line endings, and formats the result only if src was formatted.
func rewrite(src []byte, edits []report.Edit) ([]byte, error) {
	out, err := splice(src, edits)
	if err != nil {
		return nil, err
	}
	if edits, err = unusedImports(src, out); err != nil {
		return nil, err
	}
	if out, err = splice(out, edits); err != nil {
		return nil, err
	}
	eol := lineEnding(src)
	if formatted, err := gofmt(src, eol); err == nil && bytes.Equal(formatted, src) {
		return gofmt(out, eol)
	}
	return out, nil
}

// splice applies edits to src, giving their text the line endings of src.
func splice(src []byte, edits []report.Edit) ([]byte, error) {
	slices.SortStableFunc(edits, func(a, b report.Edit) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End)) })
	eol := lineEnding(src)
	endings := strings.NewReplacer("\r\n", eol, "\n", eol)
	var out []byte
	next := 0
	for _, e := range edits {
		if e.Start < next || e.End > len(src) {
			return nil, errors.New("it changed during the audit")
		}
		out = append(append(out, src[next:e.Start]...), endings.Replace(e.Text)...)
		next = e.End
	}
	return append(out, src[next:]...), nil
}

func lineEnding(src []byte) string {
	if line, _, _ := bytes.Cut(src, []byte("\n")); bytes.HasSuffix(line, []byte("\r")) {
		return "\r\n"
	}
	return "\n"
}

func gofmt(src []byte, eol string) ([]byte, error) {
	out, err := format.Source(src)
	return bytes.ReplaceAll(out, []byte("\n"), []byte(eol)), err
}

// unusedImports returns the edits that delete from after each import that
// before uses and after does not.
func unusedImports(before, after []byte) ([]report.Edit, error) {
	fset := token.NewFileSet()
	old, err := parser.ParseFile(fset, "", before, 0)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(fset, "", after, 0)
	if err != nil {
		return nil, err
	}
	var edits []report.Edit
	for _, decl := range file.Decls {
		decl, ok := decl.(*ast.GenDecl)
		if !ok || decl.Tok != token.IMPORT {
			break
		}
		for _, spec := range decl.Specs {
			path, _ := strconv.Unquote(spec.(*ast.ImportSpec).Path.Value) // the parser checked it
			if !astutil.UsesImport(old, path) || astutil.UsesImport(file, path) {
				continue
			}
			var node ast.Node = spec
			if len(decl.Specs) == 1 {
				node = decl
			}
			offset := fset.File(node.Pos()).Offset
			edits = append(edits, deletion(after, offset(node.Pos()), offset(node.End())))
		}
	}
	return edits, nil
}

// deletion returns an edit that deletes src[start:end], and also its line if
// nothing else is on it.
func deletion(src []byte, start, end int) report.Edit {
	head, tail := bytes.TrimRight(src[:start], " \t"), bytes.TrimLeft(src[end:], " \t\r")
	if bytes.HasSuffix(head, []byte("\n")) && bytes.HasPrefix(tail, []byte("\n")) {
		return report.Edit{Start: len(head), End: len(src) - len(tail) + 1}
	}
	return report.Edit{Start: start, End: end}
}

// saveChanges makes the changes, and names each file on log.
func saveChanges(changes []change, log io.Writer) error {
	for _, c := range changes {
		if err := replaceFile(c.file, c.after); err != nil {
			return fmt.Errorf("cannot repair %s: %w", c.file, err)
		}
		fmt.Fprintf(log, "belay audit: repaired %s\n", c.file)
	}
	return nil
}
