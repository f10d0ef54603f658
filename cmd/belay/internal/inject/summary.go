package inject

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/instrument"
	"github.com/belay/belay/cmd/belay/internal/report"
)

// maxListed is how many lines each list of the summary has, without -v.
const maxListed = 5

// summarize says what was tried, and what was not.
func (s *search) summarize(w io.Writer, findings int) {
	if findings > 0 && !s.opts.json && !s.opts.sarif {
		fmt.Fprintln(w)
	}
	if s.opts.replay != nil {
		s.summarizeReplay(w)
		s.list(w, "skipped", s.skipLines())
		return
	}
	var canceled int
	var unreached, uncanceled []string
	for _, site := range s.ownSites() {
		line := fmt.Sprintf("%s:%d %s", report.ShortPath(site.file), site.line, site.label)
		switch t := s.bySite[site.name]; {
		case t == nil:
			unreached = append(unreached, line)
		case t.canceled == 0:
			uncanceled = append(uncanceled, line)
		default:
			canceled++
		}
	}
	fmt.Fprintf(w, "%s. Canceled at %d of %s, in %s of %s.\n", count(findings, "finding"),
		canceled, count(canceled+len(unreached)+len(uncanceled), "await point"), count(s.runCount, "run"), count(s.testCount, "test"))
	if n := s.canceledInTests(); n > 0 {
		fmt.Fprintf(w, "Also canceled at %s in tests and fakes.\n", count(n, "await point"))
	}
	if ignored := len(s.found) - findings; ignored > 0 {
		fmt.Fprintf(w, "%s excused by //belay:ignore.\n", count(ignored, "finding"))
	}
	if s.isIncomplete() {
		fmt.Fprint(w, "Stopped with more to try")
		if n := s.selected - s.testCount; n > 0 {
			fmt.Fprintf(w, ", and %s not run to the end", count(n, "test"))
		}
		fmt.Fprintln(w, ".")
	}
	s.list(w, "await points that no test reaches", unreached)
	s.list(w, "await points reached but not canceled", uncanceled)
	s.list(w, "skipped", s.skipLines())
	s.list(w, "not repeatable after a cancel", s.unrepeatableLines())
}

func (s *search) summarizeReplay(w io.Writer) {
	if len(s.found) == 0 {
		fmt.Fprintf(w, "No finding in %s.\n", count(s.runCount, "run"))
		return
	}
	if output := strings.TrimSpace(s.found[0].output); output != "" && output != "PASS" {
		fmt.Fprintf(w, "The test's output:\n\t%s\n", strings.ReplaceAll(output, "\n", "\n\t"))
	}
}

// ownSites returns this shard's await points in the module's code: those that a
// test reached, and those of the named packages that one could reach before a cancel.
func (s *search) ownSites() []*site {
	sites := slices.SortedFunc(maps.Values(s.sites), func(a, b *site) int { return a.index - b.index })
	return slices.DeleteFunc(sites, func(site *site) bool {
		isNamed := slices.ContainsFunc(s.prog.Named, func(p *instrument.Package) bool { return p.ImportPath == site.pkg })
		return !s.opts.shard.has(site) || s.fileOwner(site.file) != moduleCode ||
			s.bySite[site.name] == nil && (!isNamed || s.followsCancel(site))
	})
}

func (s *search) canceledInTests() (n int) {
	for _, t := range s.targets {
		if t.canceled > 0 && s.fileOwner(t.file) != moduleCode {
			n++
		}
	}
	return n
}

func (s *search) isIncomplete() bool {
	t, _ := s.nextTrial()
	return t != nil || len(s.untested) > 0 || s.wasCutShort
}

// skipLines has one line for each reason.
func (s *search) skipLines() (lines []string) {
	byReason := map[string][]string{}
	for _, skip := range s.skipped {
		byReason[skip.reason] = append(byReason[skip.reason], skip.name)
	}
	for reason, names := range byReason {
		slices.Sort(names)
		if len(names) > maxListed && !s.opts.IsTrue("v") {
			names = append(names[:1], fmt.Sprintf("and %d more", len(names)-1))
		}
		lines = append(lines, strings.Join(names, ", ")+": "+reason)
	}
	slices.Sort(lines)
	return lines
}

func (s *search) unrepeatableLines() (lines []string) {
	for _, r := range s.unrepeatable {
		e := s.entries[r.plan.Call]
		lines = append(lines, fmt.Sprintf("%s:%d %s in %s", report.ShortPath(e.file), e.line, e.label, r.test.name))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (s *search) list(w io.Writer, title string, lines []string) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(w, "%s%s:\n", strings.ToUpper(title[:1]), title[1:])
	if len(lines) > maxListed+1 && !s.opts.IsTrue("v") {
		lines = append(lines[:maxListed], fmt.Sprintf("and %d more, which -v lists", len(lines)-maxListed))
	}
	for _, line := range lines {
		fmt.Fprintf(w, "\t%s\n", strings.ReplaceAll(line, "\n", "\n\t\t"))
	}
}

// whyNothingWasCanceled returns an error if the search proves nothing.
func (s *search) whyNothingWasCanceled() error {
	reason := "the tests reached no await point again when they were rerun"
	switch {
	case slices.ContainsFunc(s.targets, func(t *target) bool { return t.canceled > 0 }):
		return nil
	case len(s.targets) == 0 && len(s.bySite) > 0:
		return nil // the other shards have them all
	case s.isIncomplete() || s.runCount == 0 && len(s.targets) > 0:
		reason = "the budget ran out"
	case len(s.skipped) > 0 && len(s.skipped) >= s.testCount:
		reason = "every test was skipped: " + s.skipped[0].reason
	case len(s.bySite) == 0:
		reason = "no selected test that passes hands a context to code that checks it"
	}
	return errors.New("nothing was canceled: " + reason)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
