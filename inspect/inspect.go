package inspect

import "time"

// A Task describes a running task, scope, pool job or stream worker at one moment.
type Task struct {
	// ID is unique in the process, and is never 0. Parent is the ID of the nearest
	// running task that this one's context derives from, or 0 if there is none.
	ID, Parent uint64

	Name    string        // the name given by the user, or else that of the function
	Named   bool          // the user gave the name
	Site    string        // the file and line where it was started
	Age     time.Duration // how long ago it was started
	Overdue time.Duration // how long it has gone on since its context ended; 0 if that is live
	Why     string        // who ended that context, in the words of cancel.Why
	Stack   string        // where it is now, in the format of runtime.Stack
}
