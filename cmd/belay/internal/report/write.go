package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
)

// WriteText prints found for people to read. Each finding starts with a line
// of the form
//
//	file:line:column: message (rule)
//
// without the column if that is 0. Its other lines are indented and have no
// column, so that a program that looks for findings does not count them.
func WriteText(w io.Writer, found []Finding) error {
	b := bufio.NewWriter(w)
	for _, f := range found {
		fmt.Fprintf(b, "%s:%d:", f.File, f.Line)
		if f.Column > 0 {
			fmt.Fprintf(b, "%d:", f.Column)
		}
		fmt.Fprintf(b, " %s (%s)\n", f.Message, f.Rule)
		for _, step := range f.Related {
			fmt.Fprintf(b, "\t%s:%d: %s\n", step.File, step.Line, step.Message)
		}
		if len(f.Stack) > 0 {
			fmt.Fprintln(b, "\tstack:")
		}
		for _, frame := range f.Stack {
			fmt.Fprintf(b, "\t\t%s:%d %s\n", frame.File, frame.Line, frame.Message)
		}
		if f.Replay != "" {
			fmt.Fprintf(b, "\treplay: %s\n", f.Replay)
		}
	}
	return b.Flush()
}

// WriteJSON prints found as one JSON array.
func WriteJSON(w io.Writer, found []Finding) error {
	return writeIndented(w, append([]Finding{}, found...)) // print [] rather than null
}

func writeIndented[T any](w io.Writer, v T) error {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}
