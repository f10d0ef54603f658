// Package baseline records the findings that a project has accepted for the
// time being, so that an audit can report only new ones.
//
// One audit may cover only some of the packages, files and rules that a
// baseline has entries for. Each operation therefore takes a function, inScope,
// that reports whether the audit would have found an entry's finding if it were
// still there. The other entries are neither used nor removed.
package baseline

import (
	"maps"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// A Baseline holds the number of accepted findings for each fingerprint.
// Use [New] or [Parse] to make one.
type Baseline struct {
	counts map[report.Fingerprint]int
	crlf   bool // whether the lines of its file end in \r\n
}

// New returns an empty baseline.
func New() *Baseline { return &Baseline{counts: make(map[report.Fingerprint]int)} }

// Len returns the number of findings in b, including repeats.
func (b *Baseline) Len() int {
	total := 0
	for _, n := range b.counts {
		total += n
	}
	return total
}

// Update replaces the entries that are in scope with found. An entry that is
// found but is not in scope can grow, and never shrinks.
func (b *Baseline) Update(found []report.Fingerprint, inScope func(report.Fingerprint) bool) {
	maps.DeleteFunc(b.counts, func(p report.Fingerprint, _ int) bool { return inScope(p) })
	counts := make(map[report.Fingerprint]int)
	for _, p := range found {
		counts[p]++
		b.counts[p] = max(b.counts[p], counts[p])
	}
}

// A Comparison says how the findings of an audit differ from a baseline.
type Comparison struct {
	New  []int // the indexes of the findings that are not in the baseline, in order
	Gone int   // the number of accepted findings that were in scope and not found

	// Repeats is the part of New that has the same fingerprint as an accepted
	// finding. Which of these was added is unknown, so the last is taken as new.
	Repeats []int
}

// Compare matches each of found with at most one accepted finding.
func (b *Baseline) Compare(found []report.Fingerprint, inScope func(report.Fingerprint) bool) Comparison {
	// First match the findings that are still in the same file.
	unused := maps.Clone(b.counts)
	var unmatched []int
	for i, p := range found {
		if unused[p] > 0 {
			unused[p]--
		} else {
			unmatched = append(unmatched, i)
		}
	}

	// Then match those that have moved to another file of the package.
	var c Comparison
	unusedByHash := make(map[string]int)
	for p, n := range unused {
		if inScope(p) {
			unusedByHash[p.Hash()] += n
			c.Gone += n
		}
	}
	for _, i := range unmatched {
		if hash := found[i].Hash(); unusedByHash[hash] > 0 {
			unusedByHash[hash]--
			c.Gone--
			continue
		}
		c.New = append(c.New, i)
		if b.counts[found[i]] > 0 {
			c.Repeats = append(c.Repeats, i)
		}
	}
	return c
}
