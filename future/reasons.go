package future

import "github.com/belay/belay/internal/why"

// These are the reasons for which this package ends a context, as cancel.Why gives them.
var (
	taskStopped    = &why.Note{What: "task stopped"}
	taskAbandoned  = &why.Note{What: "task abandoned"}
	scopeCanceled  = &why.Note{What: "scope canceled"}
	scopeClosed    = &why.Note{What: "scope closed"}
	scopeFinished  = &why.Note{What: "scope finished"}
	bodyFailed     = &why.Note{What: "body of Run failed"}
	setClosed      = &why.Note{What: "set closed"}
	raceLost       = &why.Note{What: "race lost"}
	fanoutFinished = &why.Note{What: "call returned"}
)

// A taskName returns the name of a task. Finding it is put off until the task has failed.
type taskName func() string

func taskFailed(name taskName) *why.Note   { return &why.Note{What: "task failed", Task: name()} }
func taskPanicked(name taskName) *why.Note { return &why.Note{What: "task panicked", Task: name()} }
