package inspect

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/tasktext"
)

// A report is what the text, the page and the JSON all show: the groups of a
// snapshot that pass a filter, as rows. It is also the JSON's format.
type report struct {
	Version      int       `json:"version"`
	Time         time.Time `json:"time"`
	Tasks        int       `json:"tasks"`        // in the process, whatever the filter
	OverdueTasks int       `json:"overdueTasks"` // likewise
	Filter       string    `json:"filter,omitempty"`
	Overdue      []row     `json:"overdue"`
	Running      []row     `json:"running"`
}

// A row describes a group. It is followed by the rows under it, which have a
// greater depth. The ID, times, state and stack are those of the group's sample.
type row struct {
	Depth   int           `json:"depth"`
	Count   int           `json:"count"`
	Name    string        `json:"name"`
	Named   bool          `json:"named"`
	Under   []string      `json:"under,omitempty"` // the ancestors of an overdue row of depth 0
	Site    string        `json:"site"`
	At      string        `json:"at"`
	Why     string        `json:"why,omitempty"`
	ID      uint64        `json:"id"`
	Age     time.Duration `json:"ageNanos"`
	Overdue time.Duration `json:"overdueNanos"`
	State   string        `json:"state"`
	Stack   string        `json:"stack"`

	Key string `json:"-"` // identifies the row across refreshes of the page
}

// report returns the groups that mention filter, with those above and below them.
func (s *snapshot) report(filter string) report {
	filter = strings.TrimSpace(filter)
	text := strings.ToLower(filter)
	return report{
		Version:      1,
		Time:         s.taken,
		Tasks:        s.tasks,
		OverdueTasks: s.overdue,
		Filter:       filter,
		Overdue:      appendRows([]row{}, s.overdueRoots, 0, text),
		Running:      appendRows([]row{}, s.runningRoots, 0, text),
	}
}

func appendRows(rows []row, groups []*group, depth int, filter string) []row {
	for _, g := range groups {
		r := g.row(depth)
		mentions := func(name string) bool { return strings.Contains(strings.ToLower(name), filter) }
		if filter == "" || g.mentions(filter) || slices.ContainsFunc(r.Under, mentions) {
			rows = appendRows(append(rows, r), g.children, depth+1, "")
			continue
		}
		before := len(rows)
		rows = appendRows(append(rows, r), g.children, depth+1, filter)
		if len(rows) == before+1 {
			rows = rows[:before] // nothing under it passes either
		}
	}
	return rows
}

func (g *group) row(depth int) row {
	r := row{
		Depth:   depth,
		Count:   g.count,
		Name:    g.name,
		Named:   g.sample.Named,
		Site:    g.site,
		At:      g.at,
		Why:     g.why,
		ID:      g.sample.ID,
		Age:     g.sample.Age,
		Overdue: g.sample.Overdue,
		State:   tasktext.State(g.sample.Stack),
		Stack:   g.sample.Stack,
		Key:     strconv.FormatUint(g.key, 36),
	}
	if depth == 0 {
		r.Under = g.ancestors()
	}
	return r
}

// maxIndent is the greatest depth that the text and the page show by indentation.
const maxIndent = 12

// Indent returns how many levels the row is indented.
func (r row) Indent() int { return min(r.Depth, maxIndent) }

// Path returns the names in Under as one line.
func (r row) Path() string {
	names := make([]string, len(r.Under))
	for i, name := range r.Under {
		names[i] = tasktext.Printable(name)
	}
	return strings.Join(names, " > ")
}
