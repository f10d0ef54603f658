package sel

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/await"
)

var (
	// ErrBreak, from a handler, ends a [Loop] with nil. [Select] returns it like
	// any other error.
	ErrBreak = errors.New("sel: break")

	// ErrNoCases means that every case left is switched off, so nothing could
	// ever happen.
	ErrNoCases = errors.New("sel: no case is switched on")
)

const (
	// maxCases leaves room in reflect.Select for the context and a timer.
	maxCases = 1<<16 - 2

	// fewCases is how many cases fit the stack, and so cost no allocation.
	fewCases = 16
)

// Select waits until a case is ready, lets that one take effect, and returns its
// handler's error. With no case switched on it returns [ErrNoCases]. More than
// 65,534 cases are an error: wait for that many tasks with a future.Set.
//
// # Cancel safety
//
// If Select returns ctx's error, no case has taken effect. If one has, its
// handler runs, even if ctx ended meanwhile.
func Select(ctx context.Context, cases ...Case) error {
	var few [fewCases]arm
	s, err := newSelection("sel.Select", cases, few[:0])
	if err != nil {
		return err
	}
	if err := await.Check(ctx); err != nil {
		return err
	}
	_, o := s.round(ctx)
	return o.err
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
	var few [fewCases]arm
	s, err := newSelection("sel.Loop", cases, few[:0])
	if err != nil {
		return err
	}
	inputs := 0
	for _, c := range cases {
		if _, ok := c.op.(input); ok {
			inputs++
		}
	}
	for {
		if err := await.Check(ctx); err != nil || len(s.arms) == 0 {
			return err
		}
		winner, o := s.round(ctx)
		switch {
		case o.won && errors.Is(o.err, ErrBreak):
			return nil
		case o.err != nil:
			return o.err
		case !o.retires:
			continue
		}
		if _, ok := cases[s.arms[winner].index].op.(input); ok {
			if inputs--; inputs == 0 {
				return nil
			}
		}
		if s.arms = slices.Delete(s.arms, winner, winner+1); len(s.arms) == 0 {
			return nil
		}
	}
}

func tooMany(call string, n int) error {
	return fmt.Errorf("%s: %d cases are more than the limit of %d; use a future.Set", call, n, maxCases)
}
