package ignore

import (
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/internal/ignore"
)

const checkerDoc = `report a //belay:ignore comment that has no effect

The comment excuses the findings of the rules that it names, on its own line
or, if it is alone there, on the line below. It must name rules of "belay audit"
or kinds of finding of "belay inject", and give a reason. It is a line comment,
with no space after the slashes.

Wrong:

	time.Sleep(settle) //belay:ignore blockingop

Right:

	time.Sleep(settle) //belay:ignore blockingop the relay must not be interrupted`

// Checker returns the analyzer that reports faulty //belay:ignore comments,
// given the names of the audit's rules. It also accepts the kinds of finding of
// "belay inject".
func Checker(rules []string) *analysis.Analyzer {
	rules = slices.Concat(rules, ignore.InjectKinds)
	return Wrap(&analysis.Analyzer{
		Name: "badignore",
		Doc:  checkerDoc,
		Run: func(pass *analysis.Pass) (any, error) {
			for _, file := range pass.Files {
				for d := range ignore.Directives(file) {
					check(pass, d, rules)
				}
			}
			return nil, nil
		},
	})
}

func check(pass *analysis.Pass, d ignore.Directive, rules []string) {
	unknown := slices.IndexFunc(d.Rules, func(name string) bool { return !slices.Contains(rules, name) })
	switch {
	case d.Plain:
		if len(d.Rules) > 0 && unknown < 0 { // anything else may be prose
			pass.ReportRangef(d.Comment, "a space or /* before belay:ignore makes it a plain comment, so it excuses nothing; write //belay:ignore")
		}
	case len(d.Rules) == 0:
		pass.ReportRangef(d.Comment, "//belay:ignore names no rule, so it excuses nothing; write //belay:ignore RULE reason")
	case unknown >= 0:
		pass.ReportRangef(d.Comment, `//belay:ignore names the unknown rule %q, which excuses nothing; put a rule that "belay explain" lists, or a kind that "belay inject" reports, before the reason`, d.Rules[unknown])
	case d.Reason == "":
		pass.ReportRangef(d.Comment, "//belay:ignore gives no reason, so it excuses nothing; after the rule, say why this code is safe")
	}
}
