package auditor

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// contextLines is how many unchanged lines surround a change in a patch.
const contextLines = 3

// A diffLine keeps (' '), removes ('-') or adds ('+') a line, with its ending.
type diffLine struct {
	op   byte
	line string
}

// writePatch prints changes as a unified diff, for "git apply" or "patch -p1".
func writePatch(w io.Writer, changes []change) error {
	b := bufio.NewWriter(w)
	for _, c := range changes {
		name := strings.TrimPrefix(filepath.ToSlash(c.file), "/")
		if strings.Contains(name, " ") {
			name += "\t" // which tells patch where the name ends
		}
		fmt.Fprintf(b, "--- a/%s\n+++ b/%[1]s\n", name)
		writeHunks(b, diff(slices.Collect(strings.Lines(string(c.before))), slices.Collect(strings.Lines(string(c.after)))))
	}
	return b.Flush()
}

func writeHunks(w io.Writer, script []diffLine) {
	shown := func(i int) bool {
		near := script[max(i-contextLines, 0):min(i+contextLines+1, len(script))]
		return slices.ContainsFunc(near, func(s diffLine) bool { return s.op != ' ' })
	}
	oldLine, newLine := 1, 1
	for i := 0; i < len(script); {
		if !shown(i) {
			i, oldLine, newLine = i+1, oldLine+1, newLine+1
			continue
		}
		var hunk strings.Builder
		oldStart, newStart := oldLine, newLine
		for ; i < len(script) && shown(i); i++ {
			s := script[i]
			if s.op != '+' {
				oldLine++
			}
			if s.op != '-' {
				newLine++
			}
			hunk.WriteString(string(s.op) + s.line)
			if !strings.HasSuffix(s.line, "\n") {
				hunk.WriteString("\n\\ No newline at end of file\n")
			}
		}
		fmt.Fprintf(w, "@@ -%d,%d +%d,%d @@\n%s", oldStart, oldLine-oldStart, newStart, newLine-newStart, &hunk)
	}
}

// diff returns an edit script that turns a into b. At each difference it takes the fewest
// removals and additions after which the two agree again. That is not always
// the shortest script, but repairs are small and local.
func diff(a, b []string) []diffLine {
	var script []diffLine
	take := func(op byte, lines []string) {
		for _, line := range lines {
			script = append(script, diffLine{op, line})
		}
	}
	for len(a) > 0 || len(b) > 0 {
		removed, added := nextMatch(a, b)
		take('-', a[:removed])
		take('+', b[:added])
		if a, b = a[removed:], b[added:]; len(a) > 0 {
			take(' ', a[:1])
			a, b = a[1:], b[1:]
		}
	}
	return script
}

// nextMatch returns the i and j with the smallest sum for which a[i] == b[j].
// If there are none, it returns len(a) and len(b).
func nextMatch(a, b []string) (i, j int) {
	for sum := range len(a) + len(b) {
		for i := max(0, sum-len(b)+1); i <= min(sum, len(a)-1); i++ {
			if a[i] == b[sum-i] {
				return i, sum - i
			}
		}
	}
	return len(a), len(b)
}
