package auditor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// ignoreRule says why an ignore comment had no effect, so it accompanies any
// other rule unless it is skipped by name.
const ignoreRule = "badignore"

func (t Tool) rule(name string) (*analysis.Analyzer, error) {
	for _, a := range t.All {
		if a.Name == name {
			return a, nil
		}
	}
	return nil, fmt.Errorf(`there is no rule %q; "belay explain" lists them`, name)
}

// ruleList returns the parser of a flag that adds rules to list.
func (t Tool) ruleList(list *[]*analysis.Analyzer) func(string) error {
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

func (t Tool) choose(only, skip []*analysis.Analyzer) ([]*analysis.Analyzer, error) {
	if !slices.ContainsFunc(only, func(a *analysis.Analyzer) bool { return !slices.Contains(skip, a) }) {
		return nil, errors.New("-skip leaves no rule to run")
	}
	return slices.DeleteFunc(slices.Clone(t.All), func(a *analysis.Analyzer) bool {
		return slices.Contains(skip, a) || !slices.Contains(only, a) && a.Name != ignoreRule
	}), nil
}

const explainUsage = `Usage: belay explain [RULE...]

Explain says what a rule of "belay audit" finds, with wrong code beside right.
Given no rule, it lists them all.
`

// Explain runs "belay explain" and returns its exit status.
func (t Tool) Explain(_ context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		t.list(stdout)
	}
	for i, name := range args {
		if name == "-h" || name == "-help" || name == "--help" {
			fmt.Fprint(stderr, explainUsage)
			break
		}
		a, err := t.rule(strings.Trim(name, "()")) // as copied from a finding
		if err != nil {
			fmt.Fprintf(stderr, "belay explain: %v\n", err)
			return report.ExitTrouble
		}
		if i > 0 {
			fmt.Fprintln(stdout)
		}
		fmt.Fprintf(stdout, "%s: %s\n\n", a.Name, strings.TrimSpace(a.Doc))
		if slices.Contains(t.Default, a) {
			fmt.Fprintln(stdout, "This rule is on by default.")
		} else {
			fmt.Fprintf(stdout, "This rule is off by default. Run it with -all or -rules %s.\n", a.Name)
		}
	}
	return report.ExitClean
}

func (t Tool) list(w io.Writer) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RULE\tDEFAULT\tPURPOSE")
	for _, a := range t.All {
		state := "off"
		if slices.Contains(t.Default, a) {
			state = "on"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", a.Name, state, summary(a))
	}
	table.Flush()
	fmt.Fprintln(w, "\nRun \"belay explain RULE\" for wrong code beside right.")
}
