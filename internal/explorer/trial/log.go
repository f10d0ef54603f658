package trial

import (
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/explorer/callsite"
)

// print adds text to the log, in the form that package testing uses.
func (r *recorder) print(text string) {
	calls := callsite.Callers(1)
	text = removeFromTrace(strings.TrimSuffix(text, "\n"), calls.AfterUser())
	text = strings.ReplaceAll(text, "\n", "\n    ") + "\n"
	if f := r.reportedFrame(calls); f != nil {
		text = f.String() + ": " + text
	}
	_, _ = io.WriteString(r.Output(), text) // it does not fail
}

// reportedFrame returns the frame that a message is attributed to: the user's
// innermost that is not a helper's, or the user's outermost if all of them are.
// It returns nil if no frame is the user's.
func (r *recorder) reportedFrame(calls callsite.Stack) (found *callsite.Frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range calls {
		if f.Owner == callsite.User {
			if found = f; !r.helpers[f.Function] {
				break
			}
		}
	}
	return found
}

// traceLine matches each line but the first of the "Error Trace" in a message
// from testify.
var traceLine = regexp.MustCompile(`(?m)\n\t +\t+.*:\d+$`)

// removeFromTrace removes the lines for frames from the "Error Trace" in text.
// testify ends a trace at the test function, but a scenario's goroutine has
// none, so the trace would go on through the code that runs the scenario.
func removeFromTrace(text string, frames callsite.Stack) string {
	return traceLine.ReplaceAllStringFunc(text, func(line string) string {
		position := strings.TrimSpace(line)
		if slices.ContainsFunc(frames, func(f *callsite.Frame) bool { return position == f.File+":"+strconv.Itoa(f.Line) }) {
			return ""
		}
		return line
	})
}

// A logWriter writes to a recorder's log.
type logWriter recorder

// maxLog is the size past which the beginning of a log is dropped. The end is
// the part that says what went wrong.
const maxLog = 64 << 10

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.finished:
	case w.output != nil:
		return w.output.Write(p)
	case w.log.Len() > maxLog:
		tail := w.log.String()[w.log.Len()-maxLog/2:]
		_, tail, _ = strings.Cut(tail, "\n")
		w.log.Reset()
		w.log.WriteString("...\n" + tail)
		fallthrough
	default:
		w.log.Write(p)
	}
	return len(p), nil
}
