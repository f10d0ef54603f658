package testutil

import (
	"fmt"
	"iter"
	"math/bits"
	"regexp"
	"strconv"
)

// A phase says when, at an await point, the cancel comes.
type phase string

const (
	untouched phase = "untouched" // never
	before    phase = "before"
	parked    phase = "parked"  // once every goroutine is blocked
	parking   phase = "parking" // as it blocks: for a wait that is over before they are
)

// A point identifies one run.
type point struct {
	site       string // file:line; in an untouched run, that of the call of Explore
	occurrence int    // which pass through the site, from 1; 0 in an untouched run
	phase      phase
	seed       int // 0 leaves the order of goroutines to the Go scheduler
}

// String returns the form that BELAY_POINT takes: "feed.go:42#3,parked,seed=7".
func (p point) String() string {
	s := p.site
	if p.phase != untouched {
		s += "#" + strconv.Itoa(p.occurrence)
	}
	s += "," + string(p.phase)
	if p.seed != 0 {
		s += ",seed=" + strconv.Itoa(p.seed)
	}
	return s
}

var pointSyntax = regexp.MustCompile(`^(.+:\d+)(?:#([1-9]\d{0,8}),(before|parked|parking)|,untouched)(?:,seed=(\d{1,9}))?$`)

func parsePoint(text string) (point, error) {
	m := pointSyntax.FindStringSubmatch(text)
	if m == nil {
		return point{}, fmt.Errorf("%q is not a point such as feed.go:42#1,parked", text)
	}
	p := point{site: m[1], occurrence: leadingNumber(m[2]), phase: phase(m[3]), seed: leadingNumber(m[4])}
	if p.phase == "" {
		p.phase = untouched
	}
	return p, nil
}

// A tally says how often an untouched run passed a site.
type tally struct {
	site  string
	seed  int
	count int
}

// spread yields both runs for each point, in an order that is fair wherever it
// is cut off: the sites take turns, and each goes through its occurrences from
// coarse to fine.
func spread(tallies []tally) iter.Seq[point] {
	return func(yield func(point) bool) {
		cursors := make([]cursor, len(tallies))
		for i, t := range tallies {
			cursors[i].tally = t
		}
		for len(cursors) > 0 {
			live := cursors[:0]
			for _, c := range cursors {
				if c.advance() {
					live = append(live, c)
				}
			}
			cursors = live
			for _, ph := range []phase{before, parked} {
				for _, c := range cursors {
					if !yield(point{c.site, c.occurrence, ph, c.seed}) {
						return
					}
				}
			}
		}
	}
}

// A cursor visits the occurrences of a site: the first, the last, and then the
// rest in bit-reversed order, which keeps halving the gaps.
type cursor struct {
	tally
	step       uint
	occurrence int
}

func (c *cursor) advance() bool {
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
