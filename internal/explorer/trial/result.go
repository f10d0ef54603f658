package trial

import "github.com/belay/belay/internal/stack"

// A Result is the outcome of a trial.
type Result struct {
	Failure *Failure // nil if the trial passed or was skipped
	Skipped bool
	Log     string // what the scenario logged, or the end of it if it was long
}

// A Kind is a kind of failure. Its values appear in testutil.Failure, so they
// must not change.
type Kind string

// The kinds of failure.
const (
	Assertion Kind = "assertion"
	Panic     Kind = "panic"
	Leak      Kind = "leak"
	Deadlock  Kind = "deadlock"
	Slow      Kind = "slow"
)

// A Failure is what went wrong in a trial.
type Failure struct {
	Kind      Kind
	Message   string // empty for a failed assertion, whose message is in the log
	Signature string // equal for trials that fail in the same way, whatever their messages
}

// Fail records a failure whose message is the reason, followed by the stacks of
// the goroutines that are responsible.
func (tr *Trial) Fail(kind Kind, reason string, responsible []stack.Goroutine) {
	stacks, signature := tr.Dir.FormatGoroutines(responsible)
	tr.failWithStacks(kind, reason, stacks, signature)
}

// FailSlow records that the scenario is slow, with the stacks of its goroutines
// other than the calling one.
func (tr *Trial) FailSlow(reason string) {
	if tr.RealTime {
		stacks := tr.tracker.Stacks(tr.Dir)
		tr.failWithStacks(Slow, reason, stacks, stacks)
	} else {
		tr.Fail(Slow, reason, tr.OtherGoroutines())
	}
}

func (tr *Trial) failWithStacks(kind Kind, reason, stacks, signature string) {
	tr.tb.record(Failure{Kind: kind, Message: string(kind) + ": " + reason + ":\n" + stacks, Signature: signature})
}
