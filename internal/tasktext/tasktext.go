// Package tasktext formats the parts of a task's description that packages inspect
// and service both print.
package tasktext

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/internal/explorer/callsite"
	"github.com/belay/belay/internal/stack"
)

// A Locator finds the line that a stack has reached. It remembers its results,
// because a process with many tasks has few different stacks. The zero value is
// ready to use.
type Locator struct {
	known map[string]string // by the positions in a stack
	key   []byte
}

// Locate returns the innermost call in trace that is in the user's code, in the
// form "orders.go:42 in shop.(*Store).Save". If there is none, it uses the innermost
// call outside the standard library and internal packages, or else the innermost of all.
// It returns "" if trace has no calls.
func (l *Locator) Locate(trace string) string {
	l.key = l.key[:0]
	for line := range strings.Lines(trace) {
		if line[0] == '\t' {
			l.key = append(l.key, line...)
		}
	}
	at, ok := l.known[string(l.key)]
	if !ok {
		if l.known == nil {
			l.known = make(map[string]string)
		}
		at = locate(trace)
		l.known[string(l.key)] = at
	}
	return at
}

func locate(trace string) string {
	calls := callsite.NewStack(stack.Goroutine{Trace: trace}.Calls())
	if len(calls) == 0 {
		return ""
	}
	_, f := calls.ThroughUser()
	if f == nil {
		f = calls[max(0, slices.IndexFunc(calls, func(f *callsite.Frame) bool {
			return f.Owner != callsite.Standard && !strings.Contains(f.Function, "/internal/")
		}))]
	}
	return f.String() + " in " + f.Name()
}

// State returns what the goroutine of trace is doing, such as "chan receive", or ""
// if trace does not say.
func State(trace string) string {
	header, _, _ := strings.Cut(trace, "\n")
	if all := stack.Parse(header); len(all) > 0 {
		return all[0].State
	}
	return ""
}

// Printable returns s, quoted if it has a character that is not printable. So a
// name or a cause cannot start a new line, or control a terminal.
func Printable(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return s
	}
	return strconv.QuoteToGraphic(s)
}

// Duration formats d with no more digits than a reader needs.
func Duration(d time.Duration) string {
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	case d >= time.Millisecond:
		d = d.Round(time.Millisecond)
	default:
		return "<1ms"
	}
	return d.String()
}
