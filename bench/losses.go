package main

import (
	"context"
	"fmt"
)

// A lossRow is something that a cancellation can lose, and four ways to write the
// code that handles it.
type lossRow struct {
	name                           string
	scenario                       string
	usual, library, careful, belay approach
}

// An approach is one way to write the code. Its run function repeats the scenario
// n times, and returns how many things were lost and how many there were.
type approach struct {
	name string
	run  func(ctx context.Context, n int) (lost, of int)
}

func lossRows() []lossRow {
	return []lossRow{linesLost(), itemsLost(), connectionsLeaked(), sharedCallFailures()}
}

func (s *session) losses(ctx context.Context) error {
	t := s.table("Correctness under cancellation",
		"How many were lost, of how many. The first two columns follow the usual idiom; "+
			"with the care of the third, their tools lose nothing either.",
		"What", "Scenario", "Usual Go", "With a library", "Careful hand-written Go", "Belay")
	for _, h := range lossRows() {
		if !s.wants(t.title, h.name) {
			continue
		}
		cells := []string{h.name, h.scenario}
		failed := false
		for i, a := range []approach{h.usual, h.library, h.careful, h.belay} {
			lost, of := a.run(ctx, fullOrSmoke(s, 200, 10))
			cells = append(cells, fmt.Sprintf("**%s** of %s (%s)", formatCount(lost), formatCount(of), a.name))
			failed = failed || i >= 2 && lost != 0
		}
		t.add(cells...)
		if failed {
			return fmt.Errorf("%s: Belay and the careful version must both show 0", h.name)
		}
	}
	return nil
}
