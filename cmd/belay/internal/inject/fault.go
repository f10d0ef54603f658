package inject

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/report"
	"github.com/belay/belay/internal/stack"
)

// A kind is a kind of finding.
type kind string

const (
	kindHang     kind = "hang"
	kindLeak     kind = "leak"
	kindPanic    kind = "panic"
	kindRace     kind = "race"
	kindSilent   kind = "silent"
	kindSpin     kind = "spin"
	kindUnclosed kind = "unclosed"
)

// rules describes each kind, for the help text and for SARIF.
var rules = []report.Rule{
	rule(kindHang, "the canceled call, or a later one, is blocked for good"),
	rule(kindLeak, "a goroutine is left blocked for good"),
	rule(kindPanic, "the module's code panics"),
	rule(kindRace, "the module's code has a data race (with -race)"),
	rule(kindSilent, "the canceled call returns a nil error and a wrong result"),
	rule(kindSpin, "a loop keeps running"),
	rule(kindUnclosed, "a file or socket is left open"),
}

func rule(k kind, summary string) report.Rule {
	return report.Rule{
		Name:    string(k),
		Summary: summary,
		Description: "After a context is canceled, " + summary + ". The test does not show this without the cancel. " +
			"The finding's replay command shows it again.",
	}
}

// A fault is what one run shows to be wrong. It becomes a finding once it has
// been confirmed.
type fault struct {
	kind    kind
	at      position
	message string
	stack   []stack.Frame   // the user's frames, innermost first
	notes   []report.Remark // other places that take part

	// places holds at, and the other lines that show the same fault. Two faults
	// that share a place are taken for one.
	places []position

	severity int

	// isCertain is false while the state that shows the fault may yet pass.
	isCertain bool

	// isExhausted says that a retry hangs because the canceled call kept something
	// that there is a limited supply of.
	isExhausted bool
}

func newFault(k kind, g *goroutine, message string) *fault {
	severity := 2 * (1 + slices.Index([]kind{kindLeak, kindHang, kindPanic}, k))
	if k == kindHang && g.inCall {
		severity++ // it is nearer to the cause than a later call is
	}
	return &fault{kind: k, at: g.at, message: message, stack: g.user, places: []position{g.at}, severity: severity}
}

// addRelatives adds the places that have the same cause as g's wait.
func (r *run) addRelatives(f *fault, g *goroutine) {
	switch g.wait {
	case onSend:
		// A function that does not expect its receiver to leave makes that mistake at each send.
		f.places = append(f.places, r.functionStart(g.at))
	case onLock:
		// A lock that is never released stops whoever comes next.
		if s := r.sites[r.plan.Site]; s != nil {
			f.places = append(f.places, s.position)
		}
		for _, other := range r.state.goroutines {
			if other.wait == onLock && other.owner == moduleCode {
				f.places = append(f.places, other.at)
			}
		}
	}
}

func (f *fault) overlaps(other *fault) bool {
	return other != nil && slices.ContainsFunc(f.places, func(p position) bool { return slices.Contains(other.places, p) })
}

// covers reports whether other would add nothing to a report of f. One fault can
// show in several ways, and the worst of them is reported.
func (f *fault) covers(other *fault) bool {
	return f.overlaps(other) && f.severity >= other.severity
}

func comparePositions(a, b position) int {
	return cmp.Or(strings.Compare(a.file, b.file), cmp.Compare(a.line, b.line))
}

// suspect returns the fault that the state of the process suggests, or nil.
func (r *run) suspect() *fault {
	if r.choice == nil {
		return nil
	}
	var first *fault
	for _, f := range []*fault{r.spinFault(), r.hangFault(), r.leakFault(), r.unclosedFault()} {
		if f != nil && f.isCertain {
			return f
		}
		first = cmp.Or(first, f)
	}
	return first
}
