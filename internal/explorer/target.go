package explorer

import (
	"fmt"
	"iter"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
)

// A phase says when, at an await point, a run cancels.
type phase string

const (
	untouched phase = "untouched" // it does not cancel
	before    phase = "before"    // before the wait looks at its context
	parked    phase = "parked"    // during the wait, once every goroutine is blocked
	parking   phase = "parking"   // as the wait blocks, for one that ends before they all are
	request   phase = "request"   // while a proxy holds a request
	reply     phase = "reply"     // while a proxy holds a reply
)

// A target identifies one run: where and when it cancels, and under which schedule.
type target struct {
	site       string // file:line; in an untouched run, that of the call of Explore; or a proxyName
	occurrence int    // which pass through the site, counted from 1; 0 in an untouched run
	phase      phase
	seed       int // 0 leaves the order of goroutines to the Go scheduler
}

// at returns t with another phase.
func (t target) at(ph phase) target {
	t.phase = ph
	return t
}

// isTurn reports whether t is a request or a reply, and not an await point.
func (t target) isTurn() bool { return t.phase == request || t.phase == reply }

// String returns the form that BELAY_POINT takes: "feed.go:42#3,parked,seed=7".
func (t target) String() string {
	s := t.site
	if t.phase != untouched {
		s += "#" + strconv.Itoa(t.occurrence)
	}
	s += "," + string(t.phase)
	if t.seed != 0 {
		s += ",seed=" + strconv.Itoa(t.seed)
	}
	return s
}

var targetSyntax = regexp.MustCompile(`^(.+:\d+|proxy\d+)(?:#([1-9]\d{0,8}),(before|parked|parking|request|reply)|,untouched)(?:,seed=(\d{1,9}))?$`)

// parseTarget is the inverse of [target.String].
func parseTarget(text string) (target, error) {
	m := targetSyntax.FindStringSubmatch(text)
	if m == nil {
		return target{}, fmt.Errorf("%q is not a point such as feed.go:42#1,parked", text)
	}
	t := target{site: m[1], phase: phase(m[3])}
	if t.phase == "" {
		t.phase = untouched
	}
	// Atoi fails only for a number that is absent, and then returns 0.
	t.occurrence, _ = strconv.Atoi(m[2])
	t.seed, _ = strconv.Atoi(m[4])
	return t, nil
}

// A siteCount says how many times the untouched run with a seed passed a site.
type siteCount struct {
	site   string
	seed   int
	count  int
	phases []phase // those in which to cancel at each pass
}

// targets yields a target for each phase of every pass through every site. The
// sites take turns, so that if MaxRuns ends the exploration early, a long loop
// has not used up the runs of the code that follows it.
func targets(counts []siteCount) iter.Seq[target] {
	return func(yield func(target) bool) {
		cursors := make([]occurrenceCursor, len(counts))
		for i, count := range counts {
			cursors[i].siteCount = count
		}
		for len(cursors) > 0 {
			unfinished := cursors[:0]
			for _, c := range cursors {
				if c.advance() {
					unfinished = append(unfinished, c)
				}
			}
			cursors = unfinished
			for _, phase := range []phase{request, reply, before, parked} {
				for _, c := range cursors {
					if slices.Contains(c.phases, phase) && !yield(target{c.site, c.occurrence, phase, c.seed}) {
						return
					}
				}
			}
		}
	}
}

// An occurrenceCursor visits the passes through a site: the first, the last, and
// then the rest in bit-reversed order. That order keeps halving the gaps, so the
// passes visited so far are always spread evenly.
type occurrenceCursor struct {
	siteCount
	step       uint
	occurrence int
}

// advance moves to the next occurrence, and reports whether there was one.
func (c *occurrenceCursor) advance() bool {
	if c.occurrence == 1 && c.count > 1 {
		c.occurrence = c.count
		return true
	}
	width := bits.Len(uint(c.count - 1))
	for c.step < 1<<width {
		n := 1 + int(bits.Reverse(c.step)>>(bits.UintSize-width))
		c.step++
		if n == 1 || n < c.count {
			c.occurrence = n
			return true
		}
	}
	return false
}
