package main

import (
	"context"
	"fmt"
)

// A hazard is something that cancellation can lose, and four ways to write the code.
type hazard struct {
	name                           string
	scenario                       string
	usual, library, careful, belay approach
}

// An approach plays its scenario n times, and counts what it lost of how many.
type approach struct {
	name string
	play func(ctx context.Context, n int) (lost, of int)
}

func hazards() []hazard {
	return []hazard{linesLost(), itemsLost(), connectionsLeaked(), sharedCallFailures()}
}

func (s *session) losses(ctx context.Context) error {
	t := s.table("Correctness under cancellation",
		"How many were lost, of how many. The first two columns follow the usual idiom; "+
			"with the care of the third, their tools lose nothing either.",
		"What", "Scenario", "Usual Go", "With a library", "Careful hand-written Go", "Belay")
	for _, h := range hazards() {
		if !s.wants(t.title, h.name) {
			continue
		}
		cells := []string{h.name, h.scenario}
		failed := false
		for i, a := range []approach{h.usual, h.library, h.careful, h.belay} {
			lost, of := a.play(ctx, pick(s, 200, 10))
			cells = append(cells, fmt.Sprintf("**%s** of %s (%s)", count(lost), count(of), a.name))
			failed = failed || i >= 2 && lost != 0
		}
		t.add(cells...)
		if failed {
			return fmt.Errorf("%s: Belay and the careful version must both show 0", h.name)
		}
	}
	return nil
}
