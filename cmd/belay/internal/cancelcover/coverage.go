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

	"github.com/belay/belay/cmd/belay/internal/instrument"
)

// coverageVariable names the directory in which the explorer leaves its records.
// Each is a line: "mark NAME", or "call FILE:LINE" for a frame of a stack.
const coverageVariable = "BELAY_COVERDIR"

// A coverage says which await points of a program were canceled.
type coverage struct {
	*instrument.Program
	records map[string]bool
}

func readCoverage(prog *instrument.Program, dir string) (*coverage, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	c := &coverage{prog, map[string]bool{}}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		for record := range strings.SplitSeq(string(data), "\n") {
			c.records[record] = true
		}
	}
	return c, nil
}

// A point is an await point in a file.
type point struct {
	*instrument.File
	*instrument.Site
}

// points returns the await points of pkg in order, without those in its tests.
func (c *coverage) points(pkg string) (points []point) {
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		if f := c.Files[path]; f.ImportPath == pkg && !f.IsTest() {
			for _, s := range slices.SortedFunc(slices.Values(f.Sites), func(a, b *instrument.Site) int { return cmp.Compare(a.Pos, b.Pos) }) {
				points = append(points, point{f, s})
			}
		}
	}
	return points
}

// wasCanceled reports whether any record shows that p met a canceled context.
func (c *coverage) wasCanceled(p point) bool {
	if p.IsMarked() {
		return c.records["mark "+p.Name]
	}
	first, last := c.Fset.Position(p.First), c.Fset.Position(p.Last)
	trimmed := strings.Replace(p.ImportPath, instrument.LooseFiles, ".", 1) + "/" + filepath.Base(first.Filename) // by -trimpath
	for line := first.Line; line <= last.Line; line++ {
		for _, name := range []string{filepath.ToSlash(first.Filename), trimmed} {
			if c.records[fmt.Sprintf("call %s:%d", name, line)] {
				return true
			}
		}
	}
	return false
}

// print prints the coverage, with file names relative to dir. If tests failed it
// leaves out the missed points, which would hide the failure and may be its effect.
func (c *coverage) print(w io.Writer, dir string, failed bool) {
	switch {
	case len(c.Named) == 0:
	case failed:
		fmt.Fprintln(w, "\ncancellation coverage (incomplete, since tests failed):")
	default:
		fmt.Fprintln(w, "\ncancellation coverage:")
	}
	for _, pkg := range c.Named {
		points := c.points(pkg.ImportPath)
		if len(points) == 0 {
			fmt.Fprintf(w, "%s\tno await points\n", pkg.ImportPath)
			continue
		}
		missed := slices.DeleteFunc(slices.Clone(points), c.wasCanceled)
		hit := len(points) - len(missed)
		// Rounded down, so that 100% means all.
		fmt.Fprintf(w, "%s\t%d%% (%d of %d await points canceled)\n", pkg.ImportPath, 100*hit/len(points), hit, len(points))
		if failed {
			continue
		}
		for _, p := range missed {
			at := c.Fset.Position(p.Pos)
			if rel, err := filepath.Rel(dir, at.Filename); err == nil {
				at.Filename = rel
			}
			fmt.Fprintf(w, "    %s:%d: %s was never canceled\n", at.Filename, at.Line, p.Label)
		}
	}
}

// profile returns the coverage in the format of go test -coverprofile.
func (c *coverage) profile() []byte {
	out := bytes.NewBufferString("mode: set\n")
	for _, pkg := range c.Named {
		for _, p := range c.points(pkg.ImportPath) {
			name := p.ImportPath + "/" + filepath.Base(p.Path)
			if p.ImportPath == instrument.LooseFiles {
				name = p.Path
			}
			count := 0
			if c.wasCanceled(p) {
				count = 1
			}
			from, to := c.Fset.PositionFor(p.Pos, false), c.Fset.PositionFor(p.End, false)
			fmt.Fprintf(out, "%s:%d.%d,%d.%d 1 %d\n", name, from.Line, from.Column, to.Line, to.Column, count)
		}
	}
	return out.Bytes()
}
