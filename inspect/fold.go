package inspect

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/tasktext"
)

// A snapshot is the task tree at one moment, with like tasks folded into groups.
// It does not change once it is made.
type snapshot struct {
	taken          time.Time
	tasks, overdue int // how many there are

	// The roots of two forests. An overdue task that has no overdue ancestor is a
	// root of the first, together with everything under it.
	overdueRoots, runningRoots []*group
}

// A group is a set of like tasks: they differ in nothing but their IDs and times,
// and in their stacks apart from the line of the user's code that they have reached.
type group struct {
	likeness
	count    int
	sample   Task // the one that is most overdue, or else the oldest
	children []*group

	inOverdue bool   // it is in the forest of overdue tasks
	key       uint64 // the same for this group in every snapshot of the process
}

// A likeness is what the tasks of a group have in common.
type likeness struct {
	parent              *group
	name, site, why, at string
	isOverdue           bool
}

var keySeed = maphash.MakeSeed()

// fold makes a snapshot of tasks, in which parents come before their children.
func fold(tasks []Task) *snapshot {
	s := &snapshot{taken: time.Now(), tasks: len(tasks)}
	var locator tasktext.Locator
	groups := make(map[likeness]*group)
	groupOf := make(map[uint64]*group, len(tasks))
	for _, t := range tasks {
		like := likeness{groupOf[t.Parent], t.Name, t.Site, t.Why, locator.Locate(t.Stack), t.Overdue > 0}
		g := groups[like]
		if g == nil {
			g = s.addGroup(like)
			groups[like] = g
		}
		if g.count++; g.count == 1 || compareUrgency(t, g.sample) < 0 {
			g.sample = t
		}
		groupOf[t.ID] = g
		if like.isOverdue {
			s.overdue++
		}
	}

	byUrgency := func(a, b *group) int { return compareUrgency(a.sample, b.sample) }
	for _, g := range groups {
		slices.SortFunc(g.children, byUrgency)
	}
	slices.SortFunc(s.overdueRoots, byUrgency)
	slices.SortFunc(s.runningRoots, byUrgency)
	return s
}

// compareUrgency puts the most overdue task first, and then the oldest.
func compareUrgency(a, b Task) int {
	return cmp.Or(cmp.Compare(b.Overdue, a.Overdue), cmp.Compare(b.Age, a.Age), cmp.Compare(a.ID, b.ID))
}

// addGroup adds an empty group to the right forest.
func (s *snapshot) addGroup(like likeness) *group {
	g := &group{likeness: like}
	parent := like.parent
	like.parent = nil // its address differs between snapshots
	g.key = maphash.Comparable(keySeed, like)
	if parent != nil {
		g.key = maphash.Comparable(keySeed, [2]uint64{parent.key, g.key})
	}

	underOverdue := parent != nil && parent.inOverdue
	g.inOverdue = g.isOverdue || underOverdue
	switch {
	case g.isOverdue && !underOverdue:
		s.overdueRoots = append(s.overdueRoots, g)
	case parent == nil:
		s.runningRoots = append(s.runningRoots, g)
	default:
		parent.children = append(parent.children, g)
	}
	return g
}

// maxAncestors limits the result of ancestors.
const maxAncestors = 8

// ancestors returns the names of the nearest groups above g, the outermost first.
func (g *group) ancestors() (names []string) {
	for p := g.parent; p != nil && len(names) < maxAncestors; p = p.parent {
		names = append(names, p.name)
	}
	slices.Reverse(names)
	return names
}

// mentions reports whether text, which is in lower case, occurs in g's description
// or in its sample's stack.
func (g *group) mentions(text string) bool {
	return slices.ContainsFunc([]string{g.name, g.site, g.why, g.at, g.sample.Stack}, func(field string) bool {
		return strings.Contains(strings.ToLower(field), text)
	})
}
