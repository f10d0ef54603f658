package cancel

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/belay/belay/internal/why"
)

// Why says who ended ctx. It describes the nearest Belay context above ctx that has ended
// with ctx's cause, and changes no error or cause. While ctx is live it returns the zero
// Reason. If plain Go code ended ctx, the Reason has only its Cause.
//
// The answer is for people, in logs and traces. It is a best effort, since two
// cancellations with the same cause cannot always be told apart, and its wording may
// change. A program should branch on [context.Cause].
func Why(ctx context.Context) Reason { return newReason(why.Of(ctx)) }

// A Reason is the result of [Why].
type Reason struct {
	// Cause is the result of [context.Cause].
	Cause error

	// What is the event, such as "scope closed", "task failed", "timeout of 2s",
	// "race lost" or "grace expired".
	What string

	// Task is the name of the task that failed, if one did. See future.Named.
	Task string

	// Site is the file and line of the call to Cancel, Abort, Close or Shutdown. For calls
	// that are made once for each task, such as Stop, it is known only while package
	// inspect is on.
	Site string

	// After is the end of another context that led to this one's, or nil. The grace of a
	// [Shield] follows the end of its parent.
	After *Reason
}

func newReason(r why.Reason) Reason {
	reason := Reason{Cause: r.Cause, What: r.What, Task: r.Task, Site: r.Site}
	if r.After != nil {
		reason.After = new(newReason(*r.After))
	}
	return reason
}

func (r Reason) internal() why.Reason {
	reason := why.Reason{Cause: r.Cause, What: r.What, Task: r.Task, Site: r.Site}
	if r.After != nil {
		reason.After = new(r.After.internal())
	}
	return reason
}

// String returns r as one line, such as "task failed (billing): connection refused". For
// the zero Reason it returns "".
func (r Reason) String() string { return r.internal().String() }

// LogValue returns the fields that are set as a group, with the keys what, task, site,
// cause and after. The zero Reason gives an empty group, which log handlers leave out.
func (r Reason) LogValue() slog.Value {
	var attrs []slog.Attr
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("what", r.What)
	add("task", r.Task)
	add("site", r.Site)
	if r.Cause != nil {
		add("cause", fmt.Sprint(r.Cause)) // fmt can print a nil pointer whose Error method panics
	}
	if r.After != nil {
		attrs = append(attrs, slog.Attr{Key: "after", Value: r.After.LogValue()})
	}
	return slog.GroupValue(attrs...)
}
