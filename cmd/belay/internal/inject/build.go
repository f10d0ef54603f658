package inject

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/cmd/belay/internal/gotest"
	"github.com/belay/belay/cmd/belay/internal/instrument"
)

// A binary is the compiled tests of one package.
type binary struct {
	pkg, dir string
	path     string
	tests    []testFunc // those that -run selects
	err      error      // why it could not be built
}

// qualify returns the name of one of b's tests, for a report.
func (b *binary) qualify(test string) string { return path.Base(b.pkg) + "." + test }

// binaries lists the packages that have a selected test, and whose test binaries
// would contain both an entry and an await point.
func (src *source) binaries(workDir string, filter testFilter) (list []*binary) {
	hasEntry := map[string]bool{}
	for _, e := range src.entries {
		hasEntry[e.file] = true
	}
	for i, p := range src.prog.Named {
		tests := slices.DeleteFunc(slices.Clone(src.tests[p.Dir]), func(t testFunc) bool { return filter.pattern(t.name) == "" })
		files := src.prog.FilesOfTest(p)
		if len(tests) > 0 && slices.ContainsFunc(files, func(f *instrument.File) bool { return hasEntry[f.Path] }) &&
			slices.ContainsFunc(files, func(f *instrument.File) bool { return len(f.Sites) > 0 }) {
			// Tests sometimes recognize their own process by the end of its name.
			name := filepath.Join(workDir, fmt.Sprint("bin", i), path.Base(p.ImportPath)+".test")
			if runtime.GOOS == "windows" {
				name += ".exe"
			}
			list = append(list, &binary{pkg: p.ImportPath, dir: p.Dir, path: name, tests: tests})
		}
	}
	return list
}

// build compiles the binaries, and counts them in built. It returns an error only
// if the go command could not be run.
func build(ctx context.Context, inv *gotest.Invocation, overlay string, binaries []*binary, built *atomic.Int64) error {
	// Frames are matched to files by their full paths. Vet cannot check the agent,
	// which has no directory.
	flags := slices.Concat(inv.BuildFlags, []string{"-c", "-overlay=" + overlay, "-trimpath=false", "-vet=off", "-buildvcs=false"})
	if inv.Value("ldflags") == "" {
		flags = append(flags, "-ldflags=-s -w") // as go test links a binary that it does not keep
	}
	compile := func(b *binary) error {
		_, err := inv.Output(ctx, "test", slices.Concat(flags, []string{"-o", b.path, b.pkg})...)
		built.Add(1)
		if _, ok := errors.AsType[*gotest.Error](err); ok {
			b.err, err = err, nil
		}
		return err
	}
	// The first build runs alone, since it compiles much of what the others need.
	if len(binaries) == 0 {
		return nil
	}
	if err := compile(binaries[0]); err != nil {
		return err
	}
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, b := range binaries[1:] {
		g.Go(func() error { return compile(b) })
	}
	return g.Wait()
}

// listTests returns the tests of the binaries that were built. The packages take
// turns, and tests that hand over a context in their own bodies come first, so
// that a short budget is spent where it counts.
func listTests(binaries []*binary) (tests []*test) {
	for _, hasEntry := range []bool{true, false} {
		turn := map[*test]int{}
		var group []*test
		for _, b := range binaries {
			n := 0
			for _, fn := range b.tests {
				if b.err == nil && fn.hasEntry == hasEntry {
					t := &test{name: fn.name, binary: b}
					group, turn[t] = append(group, t), n
					n++
				}
			}
		}
		slices.SortStableFunc(group, func(a, b *test) int { return turn[a] - turn[b] })
		tests = append(tests, group...)
	}
	return tests
}

// leakExperiment returns the environment in which the go command builds a runtime
// that can prove goroutines leaked. From Go 1.27 on, every runtime can.
func leakExperiment(env gotest.Environment) []string {
	if !strings.HasPrefix(env.GOVERSION, "go1.26") {
		return nil
	}
	return []string{"GOEXPERIMENT=" + strings.TrimPrefix(env.GOEXPERIMENT+",goroutineleakprofile", ",")}
}
