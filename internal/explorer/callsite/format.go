package callsite

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/explorer/plural"
	"github.com/belay/belay/internal/stack"
)

// A Dir is the directory of the package under test, as it appears in stacks.
// The user's positions are printed relative to it, so that they are the same on
// any machine.
type Dir string

// TestDir returns the directory of the outermost test file on the calling
// goroutine's stack, or if there is none, that of [UserCaller].
func TestDir() Dir {
	file := UserCaller().File
	for _, f := range Callers(1) {
		if strings.HasSuffix(f.File, "_test.go") {
			file = f.File
		}
	}
	return Dir(path.Dir(file))
}

// Position returns f's file:line.
func (d Dir) Position(f *Frame) string {
	file := f.File
	if f.Owner == User {
		if rel, err := filepath.Rel(string(d), file); err == nil {
			file = filepath.ToSlash(rel)
		}
	}
	return file + ":" + strconv.Itoa(f.Line)
}

// FormatStack returns an indented line for each of the user's frames, after a
// line that names the function which the innermost of them called. If no frame
// is the user's, it names every function outside the runtime.
func (d Dir) FormatStack(s Stack) string {
	s = slices.DeleteFunc(slices.Clone(s), (*Frame).IsMarker)
	_, innermost := s.ThroughUser()
	var b strings.Builder
	for i, f := range s {
		switch {
		case f.Owner == User:
			fmt.Fprintf(&b, "    %s: %s\n", d.Position(f), f.Name())
		case f.InPackage("runtime"):
		case innermost == nil, i+1 < len(s) && s[i+1] == innermost:
			fmt.Fprintf(&b, "    in %s\n", f.Name())
		}
	}
	return b.String()
}

// FormatGoroutines returns the states and stacks of goroutines, with identical
// ones printed once, under their count. The signature is the same for two lists
// that differ only in their order and in those counts.
func (d Dir) FormatGoroutines(goroutines []stack.Goroutine) (text, signature string) {
	counts := map[string]int{}
	var distinct []string
	for _, g := range goroutines {
		entry := "[" + g.State + "]:\n" + d.FormatStack(NewStack(g.Calls()))
		if creator, ok := g.Creator(); ok {
			if f := newFrame(creator); f.Owner == User {
				entry += "    started at " + d.Position(f) + "\n"
			}
		}
		if counts[entry]++; counts[entry] == 1 {
			distinct = append(distinct, entry)
		}
	}
	const maxShown = 10
	var b strings.Builder
	for _, entry := range distinct[:min(len(distinct), maxShown)] {
		fmt.Fprintf(&b, "%s %s", plural.Count(counts[entry], "goroutine"), entry)
	}
	if len(distinct) > maxShown {
		fmt.Fprintf(&b, "and %s\n", plural.Count(len(distinct)-maxShown, "other stack"))
	}
	slices.Sort(distinct)
	return strings.TrimSuffix(b.String(), "\n"), strings.Join(distinct, "")
}
