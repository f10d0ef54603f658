package auditor

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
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

// editable reports whether a repair may change the package.
func (t target) editable() bool { return !t.Standard && (t.Module == nil || t.Module.Main) }

// hasCode reports whether the package has files other than tests.
func (t target) hasCode() bool { return len(t.GoFiles)+len(t.CgoFiles) > 0 }

// files returns the names of the package's Go files, with or without its tests.
func (t target) files(tests bool) []string {
	if tests {
		return slices.Concat(t.GoFiles, t.CgoFiles, t.TestGoFiles, t.XTestGoFiles)
	}
	return slices.Concat(t.GoFiles, t.CgoFiles)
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
	delete(targets, "unsafe") // it has no code, and go vet skips it
	return targets, nil
}
