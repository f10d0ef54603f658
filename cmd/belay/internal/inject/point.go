package inject

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
)

// A point says where one run's cancel falls.
type point struct {
	test       string
	call, site string
	occurrence int
	timing     protocol.Action
}

// String returns the form that -replay takes.
func (p point) String() string {
	return fmt.Sprintf("%s,%s,%s#%d,%s", p.test, p.call, p.site, p.occurrence, p.timing)
}

var pointSyntax = regexp.MustCompile(`^(Test[^,]*),(.+?:\d+:\d+),(.+:\d+:\d+)#([1-9]\d{0,8}),(before|held|parked)$`)

func parsePoint(text string) (point, error) {
	m := pointSyntax.FindStringSubmatch(text)
	if m == nil {
		return point{}, errors.New("copy it from the replay command of a finding")
	}
	occurrence, err := strconv.Atoi(m[4])
	return point{m[1], m[2], m[3], occurrence, protocol.Action(m[5])}, err
}

// relativeTo returns p without the import path of its test's package.
func (p point) relativeTo(pkg string) point {
	for _, name := range []*string{&p.call, &p.site} {
		if dir, base := path.Split(*name); dir == pkg+"/" || dir == pkg+"_test/" {
			*name = base
		}
	}
	return p
}

// resolve undoes [point.relativeTo], and reports whether p is in the source.
func (src *source) resolve(p *point, pkg string) bool {
	p.call, p.site = fullName(src.entries, pkg, p.call), fullName(src.sites, pkg, p.site)
	return p.call != "" && p.site != ""
}

func fullName[T any](known map[string]*T, pkg, name string) string {
	for _, prefix := range []string{"", pkg + "/", pkg + "_test/"} {
		if known[prefix+name] != nil {
			return prefix + name
		}
	}
	return ""
}

func (p point) plan(retry bool) protocol.Plan {
	return protocol.Plan{Action: p.timing, Call: p.call, Site: p.site, Occurrence: p.occurrence, Retry: retry}
}

// point returns where r's cancel fell.
func (r *run) point() point {
	return point{r.test.name, r.plan.Call, r.plan.Site, r.plan.Occurrence, r.plan.Action}
}

// A route is a way in which a test reaches an await point.
type route struct {
	test *test
	protocol.Reach
}

// A trial is a run that has yet to be made.
type trial struct {
	test   *test
	point  point
	repeat int // tells apart the runs of -replay
}

// A large suite has hundreds of routes to one await point, and most are alike.
// Past enoughRoutes, only routes through other functions are tried.
const enoughRoutes, maxRoutes = 8, 64

// trials returns the runs for an await point that is reached by the given routes,
// the most promising first.
func (src *source) trials(routes []route) []trial {
	type rankedTrial struct {
		trial
		rank int
	}
	var ranked []rankedTrial
	for i, r := range src.variedRoutes(routes) {
		var occurrences []int
		for _, n := range []int{1, r.Count, 2, (r.Count + 1) / 2} {
			if n <= r.Count && !slices.Contains(occurrences, n) {
				occurrences = append(occurrences, n)
			}
		}
		for j, n := range occurrences {
			for k, timing := range []protocol.Action{protocol.CancelBefore, protocol.CancelParked, protocol.CancelHeld} {
				ranked = append(ranked, rankedTrial{trial{r.test, point{r.test.name, r.Call, r.Site, n, timing}, 0}, i + 2*j + k})
			}
		}
	}
	slices.SortStableFunc(ranked, func(a, b rankedTrial) int { return a.rank - b.rank })
	trials := make([]trial, len(ranked))
	for i, r := range ranked {
		trials[i] = r.trial
	}
	return trials
}

// variedRoutes returns the routes to try. It prefers those through
// functions and tests that it has not picked yet, and then the quicker tests.
func (src *source) variedRoutes(routes []route) (picked []route) {
	routes = slices.Clone(routes)
	calleeUses, testUses := map[string]int{}, map[*test]int{}
	for len(routes) > 0 && len(picked) < maxRoutes {
		best := slices.MinFunc(routes, func(a, b route) int {
			return cmp.Or(
				cmp.Compare(calleeUses[src.entries[a.Call].calleeName()], calleeUses[src.entries[b.Call].calleeName()]),
				cmp.Compare(testUses[a.test], testUses[b.test]),
				cmp.Compare(a.test.baseline.elapsed.Truncate(100*time.Millisecond), b.test.baseline.elapsed.Truncate(100*time.Millisecond)),
				cmp.Compare(a.test.name, b.test.name),
			)
		})
		callee := src.entries[best.Call].calleeName()
		if calleeUses[callee] > 0 && len(picked) >= enoughRoutes {
			break
		}
		calleeUses[callee]++
		testUses[best.test]++
		picked = append(picked, best)
		routes = slices.DeleteFunc(routes, func(r route) bool { return r == best })
	}
	return picked
}

func (e *entry) calleeName() string {
	if e.callee == nil {
		return e.label
	}
	return e.callee.FullName()
}
