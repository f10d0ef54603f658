// Package protocol defines what "belay inject" and its agent in a test process
// say to each other.
//
// The command puts a [Plan] in the environment. The agent writes an [Event] to a
// line of standard output whenever something happens. Once the test has finished
// or is overdue, the agent answers each byte on standard input with a [Snapshot].
// Closing standard input lets the process exit.
package protocol

import "time"

const (
	// PlanVariable is the environment variable that holds the Plan, as JSON.
	PlanVariable = "BELAY_INJECT_PLAN"

	// EventPrefix starts each line that holds an Event, as JSON.
	EventPrefix = "\x16belay "

	// RetryLabel is the profiler label of a goroutine that repeats the chosen
	// call, and of the goroutines that it starts.
	RetryLabel = "belay_retry"

	// LabeledFunction ends the name of the function beneath a labeled call.
	LabeledFunction = "/agent.runLabeled"

	// HoldTime is how long [CancelHeld] holds a goroutine.
	HoldTime = 20 * time.Millisecond
)

// An Action is what the agent does to the one call that a plan chooses.
type Action string

// These actions cancel the call's context when it reaches an await point.
const (
	CancelBefore Action = "before" // and let the goroutine go on at once
	CancelHeld   Action = "held"   // and hold the goroutine, so that whatever it waits for is ready too
	CancelParked Action = "parked" // once the goroutine has blocked
)

// These actions are controls. They show what happens without such a cancel.
const (
	Observe      Action = "observe" // leave the call alone
	Repeat       Action = "repeat"  // release what the call returned, and call again
	Refuse       Action = "refuse"  // return context.Canceled without calling
	CancelReturn Action = "return"  // cancel when the call has returned
	Hold         Action = "hold"    // hold the goroutine as CancelHeld does, and cancel nothing
)

// A Plan says what to do in one run of one test. With no Action, the run is a
// baseline: the agent only lists the await points that each call reaches.
type Plan struct {
	Action Action

	// Call names a call in the source. If Site is set, the chosen call is the one
	// made there that reaches that await point for the Occurrence'th time, counted
	// over all of them. Otherwise it is the Occurrence'th call made there.
	Call, Site string
	Occurrence int

	// Retry repeats the canceled call with a live context if it returned an error.
	Retry bool

	// Overdue is how long the process may run before its test is overdue.
	Overdue time.Duration
}

// An Event has exactly one field set.
type Event struct {
	Began      bool      `json:",omitempty"`
	Chosen     *Choice   `json:",omitempty"`
	Returned   *Outcome  `json:",omitempty"` // the chosen call has returned
	Retrying   bool      `json:",omitempty"`
	Retried    *Outcome  `json:",omitempty"`
	LaterError bool      `json:",omitempty"` // after the cancel, another call failed before the test did
	Panic      *Panic    `json:",omitempty"`
	Overdue    bool      `json:",omitempty"`
	Finished   *Result   `json:",omitempty"`
	Snapshot   *Snapshot `json:",omitempty"`
}

// A Choice describes the chosen call. The cancel, if any, follows the event.
type Choice struct {
	Serial int    // it is the Serial'th call made at its place
	Label  string // the profiler label of its goroutine, and of those that it starts
	Stack  string // of the goroutine that reached the await point
}

// An Outcome describes the results of a call.
type Outcome struct {
	Canceled bool // the agent's cancel came before the call returned
	Expired  bool // the test's own context was done
	Failed   bool // its last result is an error that is not nil

	// The remaining fields are set if its last result is a nil error, and describe
	// the other results.
	Succeeded    bool
	Digest       uint64   // of their contents
	HoldsFailure bool     // they hold an error, or text that mentions a cancel
	Statuses     []Status // without duplicates
}

// A Status is a boolean, or an integer of a named type, somewhere in a call's
// results. It may be how the call says that it was cut short.
type Status struct {
	Field string // the field that holds it, or the index of the result
	Type  string // with the full path of its package
	Value uint64
}

// A Panic is one that left an HTTP handler, where the server recovers it.
type Panic struct{ Value, Stack string }

// A Result describes a test that has finished.
type Result struct {
	Failed, Skipped bool
	Reached         []Reach // in a baseline, in the order first reached
}

// A Reach counts how often the calls made at one place reached an await point.
type Reach struct {
	Call, Site  string
	Count       int
	AfterReturn bool // at least once, the call had returned
}

// A Snapshot is the state of the process at one moment.
type Snapshot struct {
	Goroutines string   // as runtime.Stack prints them, with leaked ones marked
	Open       []string // for each file or socket that is open, the stack that opened it
	Failed     bool     // the test has failed so far
}
