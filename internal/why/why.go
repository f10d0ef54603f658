// Package why records who ended a context, for cancel.Why and package inspect.
//
// Every context that Belay can end is a [Source], which [Of] finds through Value. To
// record a reason, describe it in a [Note] and give that to whatever ends the context:
//
//	var poolClosed = &why.Note{What: "pool closed"}
//
//	job.AbortFor(ErrClosed, poolClosed)    // a task.Context
//	life.Cancel(ErrClosed, poolClosed)     // a why.Context, in place of context.WithCancelCause
//
// A package-level Note costs nothing. [Note.Here] adds the user's line, and allocates.
package why

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/await"
)

// A Note says what ended a context. It must not change once it has been recorded.
type Note struct {
	What  string
	Task  string    // the task that failed, if one did
	Site  string    // the user's call that ended the context, if it is known
	After *Reason   // the end of another context that led to this one's, or nil
	At    time.Time // set only by task.Context, while inspect is on
}

// Here returns a copy of n whose Site is the line of the user's code that has called
// into Belay.
func (n *Note) Here() *Note {
	here := *n
	here.Site = CallSite(2)
	return &here
}

// A Source is a context that Belay can end. Its Value method returns the Source itself
// for [Key].
type Source interface {
	context.Context

	// Explain is called only once the Source has ended. It returns the reason if Belay
	// ended this very context. Otherwise it returns the context in which to look further.
	Explain() (*Note, context.Context)
}

// Key is the context key of the innermost [Source].
type Key struct{}

// CallerOnly makes Key a task.CallerKey, since a caller's end does not end shared work.
func (Key) CallerOnly() {}

// A Reason is a cancel.Reason. The two differ only in the type of After.
type Reason struct {
	Cause            error
	What, Task, Site string
	After            *Reason
}

// Of implements cancel.Why.
func Of(ctx context.Context) Reason {
	cause := context.Cause(ctx)
	if cause == nil {
		return Reason{}
	}
	for {
		source, ok := ctx.Value(Key{}).(Source)
		if !ok || !HasCause(source, cause) {
			return Reason{Cause: cause}
		}
		var note *Note
		if note, ctx = source.Explain(); note != nil {
			return note.Reason(cause)
		}
	}
}

// HasCause reports whether ctx has ended with cause.
func HasCause(ctx context.Context, cause error) bool { return await.Same(context.Cause(ctx), cause) }

// Reason returns the description of a context that n ended with cause.
func (n *Note) Reason(cause error) Reason {
	return Reason{Cause: cause, What: n.What, Task: n.Task, Site: n.Site, After: n.After}
}

// String implements cancel.Reason.String.
func (r Reason) String() string {
	var b strings.Builder
	b.WriteString(r.What)
	if r.Task != "" {
		fmt.Fprintf(&b, " (%s)", r.Task)
	}
	if r.Site != "" {
		b.WriteString(" at " + r.Site)
	}
	// A plain context.Canceled adds nothing to a description.
	if r.Cause != nil && (b.Len() == 0 || !await.Same(r.Cause, context.Canceled)) {
		if b.Len() > 0 {
			b.WriteString(": ")
		}
		// fmt can print a nil pointer whose Error method panics. The rest of a panic's
		// message is its stack.
		firstLine, _, _ := strings.Cut(fmt.Sprint(r.Cause), "\n")
		b.WriteString(firstLine)
	}
	if r.After != nil {
		b.WriteString(", after " + r.After.String())
	}
	return b.String()
}
