package auditor

import (
	"cmp"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// A finding is a diagnostic that has left its process. Its encoding is the
// output of -json.
type finding struct {
	Rule string `json:"rule"`
	remark
	Related []remark `json:"related,omitempty"`
	Fix     *fix     `json:"fix,omitempty"`
}

// A remark is a message about a span of source. Columns count bytes, from 1.
type remark struct {
	File      string `json:"file"`
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	EndLine   int    `json:"endLine"`
	EndColumn int    `json:"endColumn"`
	Message   string `json:"message"`
}

type fix struct {
	Message string `json:"message"`
	Edits   []edit `json:"edits"`
}

// An edit replaces the bytes of a file from Start up to End.
type edit struct {
	File  string `json:"file"`
	Start int    `json:"start"`
	End   int    `json:"end"`
	Text  string `json:"text"`
}

func newFinding(fset *token.FileSet, rule string, d analysis.Diagnostic) finding {
	f := finding{Rule: rule, remark: newRemark(fset, d.Pos, d.End, d.Message)}
	for _, r := range d.Related {
		if r.Pos.IsValid() {
			f.Related = append(f.Related, newRemark(fset, r.Pos, r.End, r.Message))
		}
	}
	if len(d.SuggestedFixes) > 0 {
		f.Fix = &fix{Message: d.SuggestedFixes[0].Message}
		for _, e := range d.SuggestedFixes[0].TextEdits {
			file := fset.File(e.Pos)
			f.Fix.Edits = append(f.Fix.Edits, edit{file.Name(), file.Offset(e.Pos), file.Offset(max(e.Pos, e.End)), string(e.NewText)})
		}
	}
	return f
}

func newRemark(fset *token.FileSet, pos, end token.Pos, message string) remark {
	from, to := fset.Position(pos), fset.Position(max(pos, end))
	// After a line directive the column may be unknown, which is 0.
	return remark{from.Filename, from.Line, max(from.Column, 1), to.Line, max(to.Column, 1), message}
}

// rename replaces each file name in f.
func (f *finding) rename(to func(string) string) {
	f.File = to(f.File)
	for i := range f.Related {
		f.Related[i].File = to(f.Related[i].File)
	}
	if f.Fix != nil {
		for i := range f.Fix.Edits {
			f.Fix.Edits[i].File = to(f.Fix.Edits[i].File)
		}
	}
}

// sorted orders findings by position, without the repeats that come of
// analyzing a package both with its tests and without.
func sorted(found []finding) []finding {
	compare := func(a, b finding) int {
		return cmp.Or(
			strings.Compare(a.File, b.File),
			cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column),
			strings.Compare(a.Rule, b.Rule),
			strings.Compare(a.Message, b.Message),
		)
	}
	slices.SortFunc(found, compare)
	return slices.CompactFunc(found, func(a, b finding) bool { return compare(a, b) == 0 })
}

// within returns path relative to dir if it is under dir, and otherwise as it is.
func within(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// shortPath returns the name by which the user knows a file of the package in dir.
func shortPath(dir, file string) string {
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	if cwd, err := os.Getwd(); err == nil {
		return within(cwd, file)
	}
	return file
}
