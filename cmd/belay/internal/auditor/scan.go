package auditor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/cmd/belay/internal/progress"
	"github.com/belay/belay/cmd/belay/internal/report"
)

// results holds the packages that an audit covered, and what it found in them.
type results struct {
	targets  map[string]target // by import path
	findings []report.Finding  // sorted
	hidden   []report.Finding  // the unsure findings, if they are not among the others
	skipped  []string          // sorted; a line for each function that could not be checked
	partial  map[check]bool    // the checks that skipped a function
}

// A check is the work of one rule on the package in one directory.
type check struct{ rule, dir string }

// scan runs the selected rules on the selected packages. It succeeds only if
// the packages compile and every rule finished on every one of them.
func scan(ctx context.Context, opts *options, stderr io.Writer) (*results, error) {
	var status atomic.Pointer[string]
	status.Store(new("finding packages"))
	start := time.Now()
	defer progress.Show(stderr, func() string {
		return fmt.Sprintf("belay audit: %s, %v", *status.Load(), time.Since(start).Truncate(time.Second))
	})()

	env, err := readGoEnv(ctx)
	if err != nil {
		return nil, err
	}
	if err := env.checkAge(); err != nil {
		return nil, err
	}
	targets, err := listTargets(ctx, opts)
	if err != nil {
		return nil, err
	}

	// With -trimpath, two checkouts of a package share one entry in go vet's
	// cache, and a finding could name the files of the other checkout.
	buildFlags := []string{"-trimpath=false"}
	if !opts.tests {
		dir, err := os.MkdirTemp("", "belay-audit-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		overlay, err := hideTests(dir, env, targets)
		if err != nil {
			return nil, err
		}
		buildFlags = append(buildFlags, overlay...)
	}
	res, err := vet(ctx, opts, targets, buildFlags, &status)
	if err != nil {
		return nil, err
	}
	return res, compile(ctx, opts, buildFlags)
}

// vet runs go vet with this binary as its tool, and collects the findings.
func vet(ctx context.Context, opts *options, targets map[string]target, buildFlags []string, status *atomic.Pointer[string]) (*results, error) {
	args, err := vetArgs(opts, targets)
	if err != nil {
		return nil, err
	}
	var (
		pending  = maps.Clone(targets)
		found    []report.Finding
		guessed  []report.Finding
		skipped  []string
		partial  = make(map[check]bool)
		failures []error
		imports  int
	)
	showStatus := func() {
		status.Store(new(fmt.Sprintf("%d of %d packages, %d imported", len(targets)-len(pending), len(targets), imports)))
	}
	showStatus()
	_, err = runGo(ctx, opts, append(args, buildFlags...), func(rec record) {
		if pkg, ok := targets[rec.Package]; ok && rec.Audited {
			delete(pending, rec.Package)
			found = append(found, selectFindings(rec.Findings, opts, pkg)...)
			guessed = append(guessed, selectFindings(rec.Unsure, opts, pkg)...)
			for _, a := range opts.rules {
				for _, line := range rec.Skipped[a.Name] {
					skipped = append(skipped, "the rule "+a.Name+" "+line)
					partial[check{a.Name, pkg.Dir}] = true
				}
				if failure, ok := rec.Failures[a.Name]; ok {
					failures = append(failures, fmt.Errorf("the rule %s failed on %s; -skip %[1]s leaves it out: %[3]s", a.Name, rec.Package, failure))
				}
			}
		} else {
			imports++
		}
		showStatus()
	})
	if err == nil && len(pending) > 0 {
		err = fmt.Errorf("go vet gave no result for %s; either its cache is damaged (GOFLAGS=-a bypasses it), or this belay does not support this version of Go",
			strings.Join(slices.Sorted(maps.Keys(pending)), ", "))
	}
	if opts.unsure {
		found, guessed = append(found, guessed...), nil
	}
	slices.Sort(skipped)
	return &results{targets, report.Sort(found), guessed, slices.Compact(skipped), partial}, errors.Join(append(failures, err)...)
}

func vetArgs(opts *options, targets map[string]target) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	units := unitLocal
	for path, t := range targets {
		if path != looseFiles && (t.Module == nil || !t.Module.Main) {
			units = unitAll
		}
	}
	args := []string{"vet", "-vettool=" + self, "-json", "-" + unitFlag + "=" + units}
	if opts.tests {
		args = append(args, "-tests")
	}
	if opts.optionalRules {
		args = append(args, "-all")
	}
	return args, nil
}

// selectFindings returns those of pkg's findings that the selected rules made,
// with the file names that the user should see.
func selectFindings(found []report.Finding, opts *options, pkg target) []report.Finding {
	found = slices.DeleteFunc(found, func(f report.Finding) bool { return !opts.runs(f.Rule) })
	for i := range found {
		found[i].MapFiles(func(file string) string {
			if !filepath.IsAbs(file) {
				file = filepath.Join(pkg.Dir, file)
			}
			return report.ShortPath(file)
		})
		if !pkg.editable() {
			found[i].Fix = nil
		}
	}
	return found
}

// compile returns an error if the packages do not compile. Go vet compiles only
// their imports, and the type checker accepts some code that the compiler
// rejects, such as a function with no body.
func compile(ctx context.Context, opts *options, buildFlags []string) error {
	// No binary is linked, so there is no need to ask git, which may refuse.
	args := append([]string{"list", "-export", "-buildvcs=false", "-json=ImportPath"}, buildFlags...)
	if opts.tests {
		args = append(args, "-test")
	}
	_, err := runGo(ctx, opts, args, func(target) {})
	return err
}
