package inject

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/inject/agent/protocol"
	"github.com/belay/belay/cmd/belay/internal/report"
	"github.com/belay/belay/internal/ignore"
	"github.com/belay/belay/internal/shell"
)

// maxFrames is how much of a stack a finding shows.
const maxFrames = 8

// findings returns the confirmed faults that no comment excuses. self is the
// command that starts belay.
func (s *search) findings(self []string) (found []report.Finding) {
	for _, r := range s.found {
		if s.isIgnored(r.fault) {
			continue
		}
		f := report.Finding{
			Rule:    string(r.fault.kind),
			Remark:  r.fault.at.remark(r.fault.message),
			Related: slices.Concat(r.steps(), r.fault.notes),
			Replay:  s.replayCommand(self, r),
		}
		for _, frame := range r.fault.stack[:min(len(r.fault.stack), maxFrames)] {
			f.Stack = append(f.Stack, positionOf(frame).remark(functionName(frame)))
		}
		f.MapFiles(report.ShortPath)
		found = append(found, f)
	}
	return report.Sort(found)
}

// isIgnored looks at every place of f, since another run may report it at any of them.
func (s *search) isIgnored(f *fault) bool {
	return slices.ContainsFunc(f.places, func(p position) bool {
		file := s.prog.Files[p.file]
		return file != nil && ignore.Covers(s.prog.Fset, file.Syntax, string(f.kind), p.line)
	})
}

// steps says where r's cancel fell.
func (r *run) steps() []report.Remark {
	e, site := r.entries[r.plan.Call], r.sites[r.plan.Site]
	when := map[protocol.Action]string{
		protocol.CancelBefore: "just before %s",
		protocol.CancelHeld:   fmt.Sprintf("%v before %%s", protocol.HoldTime),
		protocol.CancelParked: "after %s, once the goroutine has blocked",
	}[r.plan.Action]
	cancel := "that context is canceled " + fmt.Sprintf(when, site.label)
	if r.plan.Occurrence > 1 {
		cancel += fmt.Sprintf(", on pass %d", r.plan.Occurrence)
	}
	steps := []report.Remark{e.remark(fmt.Sprintf("in %s, %s gets a context", r.test.name, e.label)), site.remark(cancel)}
	if r.retrying {
		steps = append(steps, e.remark(e.label+" returns an error, and is called again with a live context"))
	}
	return steps
}

func (s *search) replayCommand(self []string, r *run) string {
	words := slices.Concat(self, []string{"inject"})
	if s.opts.Dir != "" {
		words = append(words, "-C", s.opts.Dir)
	}
	words = slices.Concat(words, s.opts.BuildFlags, s.opts.testFlags("-"))
	for _, name := range []string{"overlay", "timeout"} {
		if value := s.opts.Value(name); value != "" {
			words = append(words, "-"+name+"="+value)
		}
	}
	if run := s.opts.Value("run"); strings.Contains(run, "/") {
		words = append(words, "-run="+run)
	}
	if !r.plan.Retry {
		words = append(words, "-retry=false")
	}
	b := r.test.binary
	pkg := b.pkg
	if dir := report.RelativeTo(s.opts.Path("."), b.dir); dir == "." {
		pkg = dir
	} else if !filepath.IsAbs(dir) {
		pkg = "./" + filepath.ToSlash(dir)
	}
	words = append(words, "-replay", r.point().relativeTo(b.pkg).String(), pkg)
	if len(s.opts.BinaryArgs) > 0 {
		words = slices.Concat(words, []string{"-args"}, s.opts.BinaryArgs)
	}
	for i, word := range words {
		words[i] = shell.Quote(word)
	}
	return strings.Join(words, " ")
}
