package cancelcover

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// coverageVariable names the directory in which the explorer leaves its records.
// Each is a line: "mark NAME", or "call FILE:LINE" for a frame of a stack.
const coverageVariable = "BELAY_COVERDIR"

// readRecords notes which sites were canceled.
func (prog *program) readRecords(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	records := map[string]bool{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return err
		}
		for record := range strings.SplitSeq(string(data), "\n") {
			records[record] = true
		}
	}
	for _, f := range prog.files {
		for _, s := range f.sites {
			s.canceled = slices.ContainsFunc(prog.evidence(f, s), func(record string) bool { return records[record] })
		}
	}
	return nil
}

// evidence returns the records of which any one shows that s was canceled.
func (prog *program) evidence(f *file, s *site) (records []string) {
	if s.isMarked() {
		return []string{"mark " + prog.mark(f, s)}
	}
	first, last := prog.fset.Position(s.first), prog.fset.Position(s.last)
	trimmed := strings.Replace(f.pkg, looseFiles, ".", 1) + "/" + filepath.Base(first.Filename) // by -trimpath
	for line := first.Line; line <= last.Line; line++ {
		for _, name := range []string{filepath.ToSlash(first.Filename), trimmed} {
			records = append(records, fmt.Sprintf("call %s:%d", name, line))
		}
	}
	return records
}

// A place is a site with its file.
type place struct {
	*file
	*site
}

// places returns the sites that count for pkg, in order. Those in tests do not.
func (prog *program) places(pkg string) (places []place) {
	for _, path := range slices.Sorted(maps.Keys(prog.files)) {
		if f := prog.files[path]; f.pkg == pkg && !f.isTest() {
			for _, s := range slices.SortedFunc(slices.Values(f.sites), func(a, b *site) int { return cmp.Compare(a.pos, b.pos) }) {
				places = append(places, place{f, s})
			}
		}
	}
	return places
}

// report prints the coverage, with files named from dir. If tests failed it
// leaves out the missed points, which would bury the failure and may be its effect.
func (prog *program) report(w io.Writer, dir string, failed bool) {
	switch {
	case len(prog.named) == 0:
	case failed:
		fmt.Fprintln(w, "\ncancellation coverage (incomplete, since tests failed):")
	default:
		fmt.Fprintln(w, "\ncancellation coverage:")
	}
	for _, pkg := range prog.named {
		places := prog.places(pkg)
		if len(places) == 0 {
			fmt.Fprintf(w, "%s\tno await points\n", pkg)
			continue
		}
		missed := slices.DeleteFunc(slices.Clone(places), func(p place) bool { return p.canceled })
		hit := len(places) - len(missed)
		// Rounded down, so that 100% means all.
		fmt.Fprintf(w, "%s\t%d%% (%d of %d await points canceled)\n", pkg, 100*hit/len(places), hit, len(places))
		if failed {
			continue
		}
		for _, p := range missed {
			at := prog.fset.Position(p.pos)
			if rel, err := filepath.Rel(dir, at.Filename); err == nil {
				at.Filename = rel
			}
			fmt.Fprintf(w, "    %s:%d: %s was never canceled\n", at.Filename, at.Line, p.label)
		}
	}
}

// profile returns the coverage in the format of go test -coverprofile.
func (prog *program) profile() []byte {
	out := bytes.NewBufferString("mode: set\n")
	for _, pkg := range prog.named {
		for _, p := range prog.places(pkg) {
			name := pkg + "/" + filepath.Base(p.path)
			if pkg == looseFiles {
				name = p.path
			}
			count := 0
			if p.canceled {
				count = 1
			}
			from, to := prog.fset.PositionFor(p.pos, false), prog.fset.PositionFor(p.end, false)
			fmt.Fprintf(out, "%s:%d.%d,%d.%d 1 %d\n", name, from.Line, from.Column, to.Line, to.Column, count)
		}
	}
	return out.Bytes()
}
