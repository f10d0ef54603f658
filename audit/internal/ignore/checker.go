package ignore

import (
	"slices"

	"golang.org/x/tools/go/analysis"
)

const checkerDoc = `report a //belay:ignore comment that has no effect

The comment excuses the findings of the rules that it names, on its own line
or, if it stands alone, on the line below. It must name known rules and give a
reason. It is a line comment, with no space after the slashes.

Wrong:

	time.Sleep(settle) //belay:ignore blockingop

Right:

	time.Sleep(settle) //belay:ignore blockingop the relay must not be interrupted`

// Checker returns the analyzer that reports faulty //belay:ignore comments,
// given the names of the rules.
func Checker(rules []string) *analysis.Analyzer {
	return Wrap(&analysis.Analyzer{
		Name: "badignore",
		Doc:  checkerDoc,
		Run: func(pass *analysis.Pass) (any, error) {
			for _, file := range pass.Files {
				for d := range directives(file) {
					check(pass, d, rules)
				}
			}
			return nil, nil
		},
	})
}

func check(pass *analysis.Pass, d directive, rules []string) {
	unknown := slices.IndexFunc(d.rules, func(name string) bool { return !slices.Contains(rules, name) })
	switch {
	case d.prose:
		if len(d.rules) > 0 && unknown < 0 { // anything else may be prose
			pass.ReportRangef(d.comment, "a space or /* before belay:ignore makes it a plain comment, so it excuses nothing; write //belay:ignore")
		}
	case len(d.rules) == 0:
		pass.ReportRangef(d.comment, "//belay:ignore names no rule, so it excuses nothing; write //belay:ignore RULE reason")
	case unknown >= 0:
		pass.ReportRangef(d.comment, `//belay:ignore names the unknown rule %q, which excuses nothing; put a rule that "belay explain" lists before the reason`, d.rules[unknown])
	case d.reason == "":
		pass.ReportRangef(d.comment, "//belay:ignore gives no reason, so it excuses nothing; after the rule, say why this code is safe")
	}
}
