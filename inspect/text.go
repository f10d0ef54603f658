package inspect

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/tasktext"
)

// Write writes the tree of running tasks to w as text, and returns w's first error.
// Overdue tasks come first, the most overdue at the top, each with the tasks under
// it. The other tasks follow, the oldest first.
//
// Like tasks share one line, which has their number and the times of the most
// overdue or oldest of them. Tasks are alike if they have the same name, were
// started at the same line by like parents, have reached the same line, and were
// canceled for the same reason or not at all. A name or a cause that has a
// character which is not printable is quoted.
//
// The text is for people, and its wording may change. Write calls [Tasks] once, and
// so stops the world once.
func Write(w io.Writer) error {
	arg.NotNil("inspect.Write", "w", w == nil)
	return fold(Tasks()).report("").writeText(w)
}

func (r report) writeText(w io.Writer) error {
	b := bufio.NewWriter(w)
	if r.Tasks == 0 {
		fmt.Fprintln(b, "No tasks. Only those that begin after inspect.Start are seen.")
		return b.Flush()
	}
	fmt.Fprintf(b, "Tasks: %d, overdue: %d\n", r.Tasks, r.OverdueTasks)
	writeSection(b, "Overdue", r.Overdue)
	writeSection(b, "Running", r.Running)
	return b.Flush()
}

func writeSection(b *bufio.Writer, title string, rows []row) {
	if len(rows) > 0 {
		fmt.Fprintf(b, "\n%s:\n", title)
	}
	for _, r := range rows {
		fmt.Fprint(b, strings.Repeat("  ", 1+r.Indent()), tasktext.Printable(r.Name))
		if r.Count > 1 {
			fmt.Fprintf(b, " (%d tasks)", r.Count)
		}
		fmt.Fprint(b, ": ")
		if r.Overdue > 0 {
			fmt.Fprintf(b, "overdue %s, ", tasktext.Duration(r.Overdue))
		}
		fmt.Fprint(b, "age ", tasktext.Duration(r.Age))
		for _, field := range [...]struct{ label, text string }{
			{"at", r.At}, {"started at", r.Site}, {"under", r.Path()}, {"canceled:", r.Why},
		} {
			if field.text != "" {
				fmt.Fprintf(b, ", %s %s", field.label, tasktext.Printable(field.text))
			}
		}
		fmt.Fprintln(b)
	}
}
