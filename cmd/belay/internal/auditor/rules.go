package auditor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// ignoreRule reports why an ignore comment had no effect, so it runs with any
// other rule unless -skip names it.
const ignoreRule = "badignore"

// unsure is the category of a finding that rests on a guess, and the flag that
// makes a rule report such findings. Only -all and -rules show them.
const unsure = "unsure"

// reportUnsure makes a report its unsure findings too.
func reportUnsure(a *analysis.Analyzer) {
	_ = a.Flags.Set(unsure, "true") // a rule without the flag hides none
}

func (t Tool) rule(name string) (*analysis.Analyzer, error) {
	for _, a := range t.All {
		if a.Name == name {
			return a, nil
		}
	}
	return nil, fmt.Errorf(`there is no rule %q; "belay explain" lists them`, name)
}

// ruleListFlag returns the parser of a flag that adds rules to list.
func (t Tool) ruleListFlag(list *[]*analysis.Analyzer) func(string) error {
	return func(names string) error {
		for name := range strings.SplitSeq(names, ",") {
			a, err := t.rule(strings.TrimSpace(name))
			if err != nil {
				return err
			}
			*list = append(*list, a)
		}
		return nil
	}
}

// selectRules returns ignoreRule and the rules in only, except for those in skip.
func (t Tool) selectRules(only, skip []*analysis.Analyzer) ([]*analysis.Analyzer, error) {
	if !slices.ContainsFunc(only, func(a *analysis.Analyzer) bool { return !slices.Contains(skip, a) }) {
		return nil, errors.New("-skip leaves no rule to run")
	}
	return slices.DeleteFunc(slices.Clone(t.All), func(a *analysis.Analyzer) bool {
		return slices.Contains(skip, a) || !slices.Contains(only, a) && a.Name != ignoreRule
	}), nil
}

// describe returns the description of t and its rules that SARIF needs.
func (t Tool) describe(rules []*analysis.Analyzer) report.Tool {
	tool := report.Tool{Name: "belay", Version: t.Version}
	for _, a := range rules {
		tool.Rules = append(tool.Rules, report.Rule{Name: a.Name, Summary: summary(a), Description: a.Doc})
	}
	return tool
}

// summary returns the first paragraph of a rule's documentation, on one line.
func summary(a *analysis.Analyzer) string {
	first, _, _ := strings.Cut(a.Doc, "\n\n")
	return strings.Join(strings.Fields(first), " ")
}
