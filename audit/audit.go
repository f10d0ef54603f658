// Package audit lists the analyzers that "belay audit" runs, for use in other
// drivers. They find cancellation bugs in any Go code, whether or not it
// imports Belay.
//
// The analyzers returned here pass over generated files, and over each finding
// that a comment excuses:
//
//	//belay:ignore RULE reason
//
// They also pass over the findings that rest on a guess, whose category is
// "unsure", unless the analyzer's flag of that name is set.
//
// Whether test files are analyzed is the driver's choice.
package audit

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/audit/abandonedread"
	"github.com/belay/belay/audit/abandonedsend"
	"github.com/belay/belay/audit/blockingop"
	"github.com/belay/belay/audit/cancelasfault"
	"github.com/belay/belay/audit/closedsend"
	"github.com/belay/belay/audit/deadcleanup"
	"github.com/belay/belay/audit/droppeditem"
	"github.com/belay/belay/audit/earlycancel"
	"github.com/belay/belay/audit/groupctx"
	"github.com/belay/belay/audit/internal/ignore"
	"github.com/belay/belay/audit/internal/model"
	"github.com/belay/belay/audit/latewrite"
	"github.com/belay/belay/audit/lostctx"
	"github.com/belay/belay/audit/orphanresource"
	"github.com/belay/belay/audit/requestctx"
	"github.com/belay/belay/audit/sharedctx"
	"github.com/belay/belay/audit/silentcancel"
	"github.com/belay/belay/audit/spinloop"
	"github.com/belay/belay/audit/strandedworker"
	"github.com/belay/belay/audit/unreleased"
)

// A rule is on by default unless it proved noisy on real code.
type rule struct {
	analyzer *analysis.Analyzer
	on       bool
}

const on, off = true, false

// cancellation holds the rules for cancellation bugs in ordinary Go, one a
// line, as in {spinloop.Analyzer, on}.
var cancellation = []rule{
	{abandonedread.Analyzer, off},
	{abandonedsend.Analyzer, off},
	{blockingop.Analyzer, off},
	{cancelasfault.Analyzer, off},
	{closedsend.Analyzer, off},
	{deadcleanup.Analyzer, on},
	{droppeditem.Analyzer, off},
	{earlycancel.Analyzer, off},
	{groupctx.Analyzer, on},
	{latewrite.Analyzer, off},
	{lostctx.Analyzer, off},
	{orphanresource.Analyzer, off},
	{requestctx.Analyzer, on},
	{sharedctx.Analyzer, on},
	{silentcancel.Analyzer, off},
	{spinloop.Analyzer, on},
	{strandedworker.Analyzer, on},
	{unreleased.Analyzer, off},
}

// All returns every analyzer, sorted by name.
func All() []*analysis.Analyzer {
	return analyzers(func(rule) bool { return true })
}

// Default returns the analyzers that are quiet enough to leave switched on,
// sorted by name. They are a subset of [All].
func Default() []*analysis.Analyzer {
	return analyzers(func(r rule) bool { return r.on })
}

func analyzers(keep func(rule) bool) []*analysis.Analyzer {
	var list []*analysis.Analyzer
	for _, r := range rules() {
		if keep(r) {
			list = append(list, r.analyzer)
		}
	}
	return list
}

// rules is computed once because drivers tell analyzers apart by address.
var rules = sync.OnceValue(func() []rule {
	list := slices.Concat(cancellation, misuse, starvation)
	names := make([]string, len(list))
	for i, r := range list {
		names[i] = r.analyzer.Name
		list[i].analyzer = ignore.Wrap(r.analyzer)
		if r.on && i < len(cancellation) {
			hideUnsure(list[i].analyzer)
		}
	}
	list = append(list, rule{ignore.Checker(names), on})
	slices.SortFunc(list, func(a, b rule) int { return strings.Compare(a.analyzer.Name, b.analyzer.Name) })
	return list
})

// hideUnsure makes a report its unsure findings only if a flag is set.
func hideUnsure(a *analysis.Analyzer) {
	run, show := a.Run, a.Flags.Bool(model.Unsure, false, "also report the findings that rest on a guess")
	a.Run = func(pass *analysis.Pass) (any, error) {
		filtered := *pass
		filtered.Report = func(d analysis.Diagnostic) {
			if *show || d.Category != model.Unsure {
				pass.Report(d)
			}
		}
		return run(&filtered)
	}
}
