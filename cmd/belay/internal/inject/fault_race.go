package inject

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/stack"
)

// raceFault returns a fault if log, which the race detector wrote, has a race
// with both ends in the module's code. The races of one run make one fault.
func (r *run) raceFault(log string) (f *fault) {
	for _, text := range strings.Split(log, "WARNING: DATA RACE\n")[1:] {
		// The first two paragraphs are the two accesses.
		paragraphs := strings.SplitN(text, "\n\n", 3)
		if len(paragraphs) < 3 {
			continue
		}
		ends := []*goroutine{r.access(paragraphs[0]), r.access(paragraphs[1])}
		if slices.Contains(ends, nil) {
			continue
		}
		if f == nil {
			slices.SortFunc(ends, func(a, b *goroutine) int { return comparePositions(b.at, a.at) })
			f = newFault(kindRace, ends[0], "this "+ends[0].State+" races with a "+ends[1].State+" on another goroutine")
			f.notes = append(f.notes, ends[1].at.remark("the other "+ends[1].State+" is here, in "+functionName(ends[1].user[0])))
			f.isCertain = true
		}
		f.places = append(f.places, ends[0].at, ends[1].at)
	}
	return f
}

// access returns one end of a race, with a state of "read" or "write", or nil if
// it is not in the module's code.
func (r *run) access(paragraph string) *goroutine {
	calls := stack.ParseFrames(paragraph)
	state := "read"
	if strings.Contains(strings.ToLower(firstLine(paragraph)), "write") {
		state = "write"
	}
	g := r.newGoroutine(stack.Goroutine{State: state}, calls)
	if g == nil || g.owner != moduleCode || slices.ContainsFunc(calls[:slices.Index(calls, g.user[0])], isTestLibrary) {
		return nil
	}
	if calls[0].Function == "runtime.closechan" {
		g.State = "close of a channel"
	}
	return g
}
