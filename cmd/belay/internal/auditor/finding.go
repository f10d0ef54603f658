package auditor

import (
	"go/token"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/report"
)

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
