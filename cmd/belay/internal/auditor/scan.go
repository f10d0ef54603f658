package auditor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// looseFiles is the import path of a package given as a list of files.
const looseFiles = "command-line-arguments"

// A target is a package that the user asked for, as go list describes it.
type target struct {
	ImportPath string
	Dir        string
	Standard   bool
	Module     *struct{ Main bool }

	GoFiles, CgoFiles, TestGoFiles, XTestGoFiles []string
}

// own reports whether a repair may change the package.
func (t target) own() bool { return !t.Standard && (t.Module == nil || t.Module.Main) }

// hasCode reports whether the package has files other than tests.
func (t target) hasCode() bool { return len(t.GoFiles)+len(t.CgoFiles) > 0 }

// scan returns the findings of the chosen rules in the chosen packages. It
// succeeds only if every one of those rules finished on every package.
func scan(ctx context.Context, opts *options, stderr io.Writer) ([]report.Finding, error) {
	bar := startProgress(stderr)
	defer bar.stop()

	pending, err := listTargets(ctx, opts)
	if err != nil {
		return nil, err
	}
	targets := maps.Clone(pending)
	args, err := vetArgs(opts, targets)
	if err != nil {
		return nil, err
	}
	// Go vet compiles only imports, and the type checker lets some faults pass
	// that the compiler refuses, such as a function with no body. No binary is
	// stamped, so a repository that git refuses is no obstacle.
	compile := []string{"list", "-export", "-buildvcs=false", "-json=ImportPath"}
	if opts.tests {
		compile = append(compile, "-test")
	} else {
		overlay, err := hideTests(ctx, targets)
		if overlay != "" {
			defer os.Remove(overlay)
			args, compile = append(args, "-overlay="+overlay), append(compile, "-overlay="+overlay)
		}
		if err != nil {
			return nil, err
		}
	}

	var (
		found    []report.Finding
		failures []error
		imports  int
	)
	bar.update(0, len(targets), 0)
	_, err = runGo(ctx, opts, args, func(rec record) {
		if pkg, ok := targets[rec.Package]; ok && rec.Audited {
			delete(pending, rec.Package)
			found = append(found, chosen(rec.Findings, opts.rules, pkg)...)
			for _, a := range opts.rules {
				if failure, ok := rec.Failures[a.Name]; ok {
					failures = append(failures, fmt.Errorf("the rule %s failed on %s; -skip %[1]s leaves it out: %[3]s", a.Name, rec.Package, failure))
				}
			}
		} else {
			imports++
		}
		bar.update(len(targets)-len(pending), len(targets), imports)
	})
	if err == nil {
		_, err = runGo(ctx, opts, compile, func(target) {})
	}
	if err == nil && len(pending) > 0 {
		err = fmt.Errorf("go vet gave no result for %s; if its cache is damaged, \"go clean -cache\" mends it",
			strings.Join(slices.Sorted(maps.Keys(pending)), ", "))
	}
	return report.Sort(found), errors.Join(append(failures, err)...)
}

// chosen returns the findings that rules made in pkg.
func chosen(found []report.Finding, rules []*analysis.Analyzer, pkg target) []report.Finding {
	found = slices.DeleteFunc(found, func(f report.Finding) bool {
		return !slices.ContainsFunc(rules, func(a *analysis.Analyzer) bool { return a.Name == f.Rule })
	})
	for i := range found {
		found[i].MapFiles(func(file string) string {
			if !filepath.IsAbs(file) {
				file = filepath.Join(pkg.Dir, file)
			}
			return report.ShortPath(file)
		})
		if !pkg.own() {
			found[i].Fix = nil
		}
	}
	return found
}

// listTargets resolves the patterns, and returns the packages by import path.
func listTargets(ctx context.Context, opts *options) (map[string]target, error) {
	targets := make(map[string]target)
	warnings, err := runGo(ctx, opts, []string{"list", "-find", "-json=ImportPath,Dir,Standard,Module,GoFiles,CgoFiles,TestGoFiles,XTestGoFiles"}, func(t target) {
		targets[t.ImportPath] = t
	})
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(warnings) {
		if strings.Contains(line, "matched no packages") {
			return nil, errors.New(strings.TrimSpace(strings.TrimPrefix(line, "go: warning:")))
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("no packages to audit")
	}
	if !opts.tests && !slices.ContainsFunc(slices.Collect(maps.Values(targets)), target.hasCode) {
		return nil, errors.New("the packages have only test files; -tests audits them")
	}
	delete(targets, "unsafe") // it has no code, and go vet passes over it
	return targets, nil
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
	if opts.beyondDefault {
		args = append(args, "-all")
	}
	return args, nil
}

// runGo runs the go command on the user's packages and calls each with every
// JSON value that it prints. It returns what the command wrote to stderr.
func runGo[T any](ctx context.Context, opts *options, args []string, each func(T)) (string, error) {
	if opts.tags != "" {
		args = append(args, "-tags="+opts.tags)
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", slices.Concat(args, []string{"--"}, opts.patterns)...)
	cmd.Stderr = &stderr
	// Interrupted, the go command removes its work directory.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 2 * time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", fmt.Errorf("cannot run the go command: %w", err)
	}
	garbled := decodeEach(stdout, each)
	_, _ = io.Copy(io.Discard, stdout) // or the command might never end; Wait reports its troubles
	if err := cmd.Wait(); err != nil {
		cause := strings.TrimSpace(stderr.String())
		if cause == "" {
			cause = fmt.Sprintf("go %s: %v", args[0], err)
		}
		return "", fmt.Errorf("cannot analyze the packages:\n%s", cause)
	}
	if garbled != nil {
		return "", fmt.Errorf("reading the output of go %s: %w", args[0], garbled)
	}
	return stderr.String(), nil
}

func decodeEach[T any](r io.Reader, each func(T)) error {
	for dec := json.NewDecoder(r); ; {
		var v T
		if err := dec.Decode(&v); err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
		each(v)
	}
}
