package auditor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/cmd/belay/internal/auditor/baseline"
	"github.com/belay/belay/cmd/belay/internal/report"
)

// readBaseline returns the baseline that opts names, or nil if it names none.
// The file of -write-baseline need not exist, but one that exists must be
// valid, since writing it would otherwise destroy what it holds.
func readBaseline(opts *options) (*baseline.Baseline, error) {
	name := opts.baseline
	if name == "" {
		return nil, nil
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		if !opts.writeBaseline {
			return nil, fmt.Errorf("the baseline %s does not exist; -write-baseline creates it", name)
		}
		if _, err := os.Stat(filepath.Dir(name)); err != nil { // say so before a long audit
			return nil, fmt.Errorf("cannot write the baseline %s: %w", name, err)
		}
		return baseline.New(), nil
	}
	var known *baseline.Baseline
	if err == nil {
		known, err = baseline.Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the baseline %s: %w", name, err)
	}
	return known, nil
}

// writeBaseline updates known with the results of an audit, and saves it.
func writeBaseline(known *baseline.Baseline, res *results, opts *options, log io.Writer) error {
	prints := report.Fingerprints(res.findings)
	inScope := res.scope(prints, opts)
	change := known.Compare(prints, inScope)
	known.Update(prints, inScope)
	data, err := known.Encode()
	if err == nil {
		if err = replaceFile(opts.baseline, data); errors.Is(err, fs.ErrNotExist) {
			err = os.WriteFile(opts.baseline, data, 0o666)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the baseline %s: %w", opts.baseline, err)
	}
	fmt.Fprintf(log, "belay audit: %s holds %s (%d added, %d removed)\n", opts.baseline, countFindings(known.Len()), len(change.New), change.Gone)
	return nil
}

// newFindings returns the findings that are not in known, and writes to log
// anything else that the user should know about the comparison.
func newFindings(known *baseline.Baseline, res *results, opts *options, log io.Writer) []report.Finding {
	if known == nil {
		return res.findings
	}
	prints := report.Fingerprints(res.findings)
	change := known.Compare(prints, res.scope(prints, opts))
	var found []report.Finding
	for _, i := range change.New {
		found = append(found, res.findings[i])
	}
	for _, i := range change.Repeats {
		f := res.findings[i]
		fmt.Fprintf(log, "belay audit: line %d of %s repeats a finding in the baseline, so the new one may be an identical line above it\n", f.Line, f.File)
	}
	if change.Gone > 0 {
		fmt.Fprintf(log, "belay audit: %s holds %s that the audit did not find; -write-baseline updates it\n", opts.baseline, countFindings(change.Gone))
	}
	return found
}

// scope returns a function that reports whether the audit would have found a
// finding if it were still there. That requires that its rule ran, and that its
// file was audited, or was deleted from an audited package, or was deleted
// together with its package. The rule must not have skipped a function of that
// package either, since the runs of one function can report a line of another.
// prints holds the fingerprints of r's findings.
func (r *results) scope(prints []report.Fingerprint, opts *options) func(report.Fingerprint) bool {
	auditedFiles := make(map[report.Location]bool)
	auditedDirs := make(map[string]bool)
	roots := make(map[string]string) // by module path
	for path, t := range r.targets {
		module, root := report.FindModule(t.Dir)
		roots[module], auditedDirs[t.Dir] = root, path != looseFiles
		for _, name := range t.files(opts.tests) {
			file := report.RelativeTo(root, filepath.Join(t.Dir, name))
			auditedFiles[report.Location{Module: module, File: filepath.ToSlash(file)}] = true
		}
	}
	for _, p := range prints { // a //line comment can name any file
		auditedFiles[p.Location] = true
	}
	deleted := func(l report.Location) bool {
		root, ok := roots[l.Module]
		if !ok || l.Module == "" {
			return false
		}
		file := filepath.Join(root, l.File)
		if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
		// The code may have moved to another file of the same package.
		dir := filepath.Dir(file)
		return auditedDirs[dir] && (opts.tests || !isTest(file)) || !hasGoFiles(dir)
	}
	hidden := report.Fingerprints(r.hidden)
	return func(p report.Fingerprint) bool {
		dir := filepath.Dir(filepath.Join(roots[p.Module], p.File))
		return opts.runs(p.Rule) && !slices.Contains(hidden, p) && !r.partial[check{p.Rule, dir}] && (auditedFiles[p.Location] || deleted(p.Location))
	}
}

func hasGoFiles(dir string) bool {
	names, _ := fs.Glob(os.DirFS(dir), "*.go") // the pattern is valid
	return len(names) > 0
}

func countFindings(n int) string {
	if n == 1 {
		return "1 finding"
	}
	return fmt.Sprintf("%d findings", n)
}
