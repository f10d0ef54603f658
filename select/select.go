package sel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/belay/belay/internal/await"
)

var (
	// ErrBreak makes [Loop] return nil when a handler returns it. It may be wrapped,
	// but not joined to another error. [Select] returns it like any other error.
	ErrBreak = errors.New("sel: break")

	// ErrNoCases is returned when every remaining case is disabled, so that none could
	// ever be ready. See [Case.If].
	ErrNoCases = errors.New("sel: no case is switched on")
)

const (
	// maxCases leaves room in reflect.Select for the context and a timer.
	maxCases = 1<<16 - 2

	// fewCases is how many cases are kept on the stack, and how many wait channels the
	// select statements in park.go have.
	fewCases = 8
)

// statePool holds the state slices of larger selects. They are zeroed before they
// are put back, so that no channel passes from one synctest bubble to another.
var statePool = sync.Pool{New: func() any { return new([]caseState) }}

// Select waits until a case is ready, lets that case take effect, and returns its
// handler's error. If no case is enabled, it returns [ErrNoCases]. It returns an
// error if there are more than 65,534 cases; to wait for that many tasks, use a
// future.Set.
//
// # Cancel safety
//
// If Select returns because ctx is done, no case has taken effect. If a case has
// taken effect, its handler runs, even if ctx has ended by then.
func Select(ctx context.Context, cases ...Case) error {
	return run(ctx, "sel.Select", cases, false)
}

// Loop calls [Select] repeatedly until a handler returns an error, and returns
// that error. If the error is [ErrBreak], Loop returns nil.
//
// A case retires, or leaves the loop, when it has nothing more to deliver. A Done
// or After case retires after it has won once. A Recv case retires after its
// handler has seen that the channel is closed. An On case retires after its
// handler has been given io.EOF, or a result after which the source is Exhausted.
//
// Loop returns nil when its last On or Recv case retires, or when no case is left.
// If cases are left but all are disabled, it returns [ErrNoCases].
//
// # Cancel safety
//
// Each round is a [Select], so every value that was taken has been passed to its
// handler. Calling Loop again continues where it stopped, except that the timers
// restart.
func Loop(ctx context.Context, cases ...Case) error {
	return run(ctx, "sel.Loop", cases, true)
}

func run(ctx context.Context, call string, cases []Case, loop bool) error {
	var (
		few [fewCases]caseState
		clk clock
	)
	s := selection{cases: cases}
	switch n := len(cases); {
	case n <= fewCases:
		s.states = few[:n]
	case n <= maxCases:
		spare := statePool.Get().(*[]caseState)
		*spare = slices.Grow((*spare)[:0], n)[:n]
		defer statePool.Put(spare)
		defer clear(*spare)
		s.states = *spare
	default:
		return fmt.Errorf("%s: %d cases are more than the limit of %d; use a future.Set", call, n, maxCases)
	}
	s.prepare(call, &clk)
	if loop {
		return s.loop(ctx, &clk)
	}
	if err := await.Check(ctx); err != nil {
		return err
	}
	_, o := s.round(ctx, &clk)
	return o.err
}

func (s *selection) loop(ctx context.Context, clk *clock) error {
	for {
		if err := await.Check(ctx); err != nil || len(s.states) == 0 {
			return err
		}
		winner, o := s.round(ctx, clk)
		switch {
		case o.won && isBreak(o.err):
			return nil
		case o.err != nil:
			return o.err
		case o.retires && s.retire(winner):
			return nil
		}
	}
}

// isBreak reports whether err is ErrBreak or wraps only that. errors.Is would also
// find an ErrBreak that is joined to another error, or is the cause of a
// cancellation.
func isBreak(err error) bool {
	return err == ErrBreak || err != nil && isBreak(await.Unwrap(err)) //nolint:errorlint // See above.
}

// retire removes s.states[i], and reports whether that ends the loop.
func (s *selection) retire(i int) bool {
	isInput := func(st caseState) bool { return st.kind.isInput() }
	wasInput := isInput(s.states[i])
	copy(s.states[i:], s.states[i+1:])
	s.states = s.states[:len(s.states)-1]
	return len(s.states) == 0 || wasInput && !slices.ContainsFunc(s.states, isInput)
}
