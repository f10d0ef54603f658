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
	// ErrBreak ends a [Loop] with nil when a handler returns it, bare or
	// wrapped, but not joined to another error. [Select] returns it like any other.
	ErrBreak = errors.New("sel: break")

	// ErrNoCases means that every case left is switched off, so nothing could
	// ever happen.
	ErrNoCases = errors.New("sel: no case is switched on")
)

const (
	// maxCases leaves room in reflect.Select for the context and a timer.
	maxCases = 1<<16 - 2

	// fewCases is how many cases fit the stack, and a select statement in park.go.
	fewCases = 8
)

// spareArms serves larger selects. What it holds is zero, so no channel crosses
// from one synctest bubble to another.
var statePool = sync.Pool{New: func() any { return new([]caseState) }}

// Select waits until a case is ready, lets that one take effect, and returns its
// handler's error. With no case switched on it returns [ErrNoCases]. More than
// 65,534 cases are an error: wait for that many tasks with a future.Set.
//
// # Cancel safety
//
// If Select returns ctx's error, no case has taken effect. If one has, its
// handler runs, even if ctx ended meanwhile.
func Select(ctx context.Context, cases ...Case) error {
	return run(ctx, "sel.Select", cases, false)
}

// Loop selects again and again, until a handler returns an error, which Loop
// returns. [ErrBreak] gives nil.
//
// A case retires once its handler has had a closed channel, a Done, an After,
// io.EOF, or a result after which its source is Exhausted. Loop returns nil when
// its last On or Recv case retires, or when no case is left. If cases are left
// but all are switched off, it returns [ErrNoCases].
//
// # Cancel safety
//
// Each round is a [Select], so everything taken has reached its handler. Calling
// Loop again carries on, with timers that start anew.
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

// isBreak is not errors.Is, which would also find ErrBreak beside another error,
// or as the cause of a cancellation.
func isBreak(err error) bool {
	return err == ErrBreak || err != nil && isBreak(await.Unwrap(err)) //nolint:errorlint // See above.
}

// retire takes an arm out, and tells whether that ends the loop.
func (s *selection) retire(i int) bool {
	isInput := func(a caseState) bool { return a.kind.isInput() }
	wasInput := isInput(s.states[i])
	copy(s.states[i:], s.states[i+1:])
	s.states = s.states[:len(s.states)-1]
	return len(s.states) == 0 || wasInput && !slices.ContainsFunc(s.states, isInput)
}
