// Package report holds what "belay audit" and "belay inject" have in common:
// the findings, the formats in which they are printed, and the exit statuses.
package report

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The exit statuses of a command that reports findings.
const (
	ExitClean    = 0 // there are no findings
	ExitFindings = 1 // there is at least one
	ExitTrouble  = 2 // the command could not do its work
)

// ExitStatus returns the status of a command that finished and reported found.
func ExitStatus(found []Finding) int {
	if len(found) > 0 {
		return ExitFindings
	}
	return ExitClean
}

// A Finding is one reported bug. Its encoding is the output of -json, which
// programs read, so a field may be added but never changed or removed.
type Finding struct {
	Rule string `json:"rule"`
	Remark

	// Related lists the steps that lead to the bug, from the cancel to the harm.
	Related []Remark `json:"related,omitempty"`

	// Stack lists the calls of the goroutine at fault, innermost first. Each
	// message is the name of a function.
	Stack []Remark `json:"stack,omitempty"`

	// Replay is a shell command that shows the bug again.
	Replay string `json:"replay,omitempty"`

	Fix *Fix `json:"fix,omitempty"`
}

// A Remark is a message about a span of source code. Lines and columns start at
// 1, and columns count bytes. A remark about a whole line has columns of 0.
type Remark struct {
	File      string `json:"file"` // absolute, or relative to the current directory
	Line      int    `json:"line"`
	Column    int    `json:"column"`
	EndLine   int    `json:"endLine"`
	EndColumn int    `json:"endColumn"`
	Message   string `json:"message"`
}

// AtLine returns a remark about a whole line.
func AtLine(file string, line int, message string) Remark {
	return Remark{File: file, Line: line, EndLine: line, Message: message}
}

// A Fix is a mechanical repair of a finding.
type Fix struct {
	Message string `json:"message"`
	Edits   []Edit `json:"edits"`
}

// An Edit replaces the bytes of a file from offset Start up to End with Text.
type Edit struct {
	File  string `json:"file"`
	Start int    `json:"start"`
	End   int    `json:"end"`
	Text  string `json:"text"`
}

// MapFiles replaces each file name in f with the result of calling to on it.
func (f *Finding) MapFiles(to func(string) string) {
	f.File = to(f.File)
	for _, remarks := range [][]Remark{f.Related, f.Stack} {
		for i := range remarks {
			remarks[i].File = to(remarks[i].File)
		}
	}
	if f.Fix != nil {
		for i := range f.Fix.Edits {
			f.Fix.Edits[i].File = to(f.Fix.Edits[i].File)
		}
	}
}

// Sort sorts found in place by position, and returns it without duplicates. Of
// the findings that have the same position, rule and message, it keeps the first.
func Sort(found []Finding) []Finding {
	compare := func(a, b Finding) int {
		return cmp.Or(
			strings.Compare(a.File, b.File),
			cmp.Compare(a.Line, b.Line),
			cmp.Compare(a.Column, b.Column),
			strings.Compare(a.Rule, b.Rule),
			strings.Compare(a.Message, b.Message),
		)
	}
	slices.SortStableFunc(found, compare)
	return slices.CompactFunc(found, func(a, b Finding) bool { return compare(a, b) == 0 })
}

// RelativeTo returns path relative to dir if it is inside dir. Otherwise it
// returns path unchanged.
func RelativeTo(dir, path string) string {
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}

// ShortPath returns the name to print for an absolute path. It is relative to
// the current directory if the file is inside it.
func ShortPath(path string) string {
	if cwd, err := os.Getwd(); err == nil {
		return RelativeTo(cwd, path)
	}
	return path
}
