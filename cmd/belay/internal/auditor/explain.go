package auditor

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/cmd/belay/internal/report"
)

const explainUsage = `Usage: belay explain [RULE...]

Explain says what a rule of "belay audit" finds, with examples of wrong and right
code. Given no rule, it lists them all.
`

// Explain runs "belay explain" and returns its exit status.
func (t Tool) Explain(_ context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		t.listRules(stdout)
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

func (t Tool) listRules(w io.Writer) {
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
	fmt.Fprintln(w, "\nRun \"belay explain RULE\" for examples of wrong and right code.")
}
