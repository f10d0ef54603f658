package auditor

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/token"
	"os"
	"runtime/debug"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// An outcome is the result of running one rule on one package.
type outcome struct {
	rule    string
	found   []analysis.Diagnostic
	failure error
}

// A skipError is the error of a rule that has checked all but some functions.
type skipError interface {
	error
	Skipped() []string
}

// recorder returns an analyzer that runs the rules, adds their results to rec,
// and prints it. If rec.Audited is false, it only computes facts.
func recorder(rules []*analysis.Analyzer, dir string, rec *record) *analysis.Analyzer {
	root := &analysis.Analyzer{Name: "belay", Doc: "print the record of a package"}
	var outcomes []*outcome
	for _, a := range rules {
		if rec.Audited || len(a.FactTypes) > 0 {
			reportUnsure(a)
			o := &outcome{rule: a.Name}
			outcomes = append(outcomes, o)
			root.Requires = append(root.Requires, capture(a, o))
		} else {
			root.Requires = append(root.Requires, factSources(a.Requires)...)
		}
	}
	root.Run = func(pass *analysis.Pass) (any, error) {
		rec.Failures, rec.Skipped = make(map[string]string), make(map[string][]string)
		for _, o := range outcomes {
			if partial, ok := errors.AsType[skipError](o.failure); ok {
				rec.Skipped[o.rule] = partial.Skipped()
			} else if o.failure != nil {
				rec.Failures[o.rule] = o.failure.Error()
			}
			for _, d := range o.found {
				f := newFinding(pass.Fset, o.rule, d)
				f.MapFiles(func(file string) string { return report.RelativeTo(dir, file) })
				if d.Category == unsure {
					rec.Unsure = append(rec.Unsure, f)
				} else {
					rec.Findings = append(rec.Findings, f)
				}
			}
		}
		return nil, json.NewEncoder(os.Stdout).Encode(rec)
	}
	return root
}

// capture returns a copy of a that stores its findings and any error or panic
// in o, so that a broken rule fails only an audit that selected it.
func capture(a *analysis.Analyzer, o *outcome) *analysis.Analyzer {
	captured := *a
	captured.ResultType = nil
	captured.Run = func(pass *analysis.Pass) (any, error) {
		defer func() {
			if v := recover(); v != nil {
				o.failure = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
			}
		}()
		inner := *pass
		inner.Report = func(d analysis.Diagnostic) { o.found = append(o.found, d) }
		_, o.failure = a.Run(&inner)
		return nil, nil
	}
	return &captured
}

// factSources returns the analyzers that export facts, from among the given
// ones and those that they require.
func factSources(analyzers []*analysis.Analyzer) []*analysis.Analyzer {
	var sources []*analysis.Analyzer
	for _, a := range analyzers {
		if len(a.FactTypes) > 0 {
			sources = append(sources, a)
		} else {
			sources = append(sources, factSources(a.Requires)...)
		}
	}
	return sources
}

// newFinding converts a diagnostic to a form that can be passed between processes.
func newFinding(fset *token.FileSet, rule string, d analysis.Diagnostic) report.Finding {
	f := report.Finding{Rule: rule, Remark: newRemark(fset, d.Pos, d.End, d.Message)}
	for _, r := range d.Related {
		if r.Pos.IsValid() {
			f.Related = append(f.Related, newRemark(fset, r.Pos, r.End, r.Message))
		}
	}
	if len(d.SuggestedFixes) > 0 {
		f.Fix = &report.Fix{Message: d.SuggestedFixes[0].Message}
		for _, e := range d.SuggestedFixes[0].TextEdits {
			file := fset.File(e.Pos)
			f.Fix.Edits = append(f.Fix.Edits, report.Edit{
				File: file.Name(), Start: file.Offset(e.Pos), End: file.Offset(max(e.Pos, e.End)), Text: string(e.NewText),
			})
		}
	}
	return f
}

func newRemark(fset *token.FileSet, pos, end token.Pos, message string) report.Remark {
	from, to := fset.Position(pos), fset.Position(max(pos, end))
	// After a line directive the column may be unknown, which is 0.
	return report.Remark{
		File: from.Filename, Message: message,
		Line: from.Line, Column: max(from.Column, 1),
		EndLine: to.Line, EndColumn: max(to.Column, 1),
	}
}
