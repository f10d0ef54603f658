// Package auditor implements "belay audit", "belay explain" and the vet tool
// that does their analysis.
//
// An audit runs "go vet -vettool" with this same binary as the tool (scan.go).
// Go vet starts the tool once for each package (unit.go) and caches its output.
// As a result, an audit sees the same packages as a build, and does not repeat
// the work for a package that has not changed.
package auditor

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"golang.org/x/tools/go/analysis"

	"github.com/belay/belay/cmd/belay/internal/gotool"
	"github.com/belay/belay/cmd/belay/internal/report"
)

// A Tool is a set of rules, and the commands that run and explain them.
type Tool struct {
	Version string
	All     []*analysis.Analyzer // sorted by name
	Default []*analysis.Analyzer // a subset of All
}

// Audit runs "belay audit" and returns its exit status.
func (t Tool) Audit(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := t.parseFlags(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return report.ExitClean
	}
	var found []report.Finding
	if err == nil {
		found, err = t.audit(ctx, opts, stdout, stderr)
	}
	if err == nil {
		return report.ExitStatus(found)
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fmt.Fprintf(stderr, "belay audit: %v\n", err)
	return report.ExitTrouble
}

// audit does what opts asks, and returns the findings that it reported.
func (t Tool) audit(ctx context.Context, opts *options, stdout, stderr io.Writer) ([]report.Finding, error) {
	known, err := readBaseline(opts)
	if err != nil {
		return nil, err
	}
	if err := gotool.Check(ctx, ""); err != nil {
		return nil, err
	}
	res, err := scan(ctx, opts, stderr)
	if err != nil {
		return nil, err
	}
	for _, line := range res.skipped {
		fmt.Fprintf(stderr, "belay audit: %s\n", line)
	}
	if opts.writeBaseline {
		return nil, writeBaseline(known, res, opts, stderr)
	}
	if opts.fix || opts.diff {
		found := newFindings(known, res, opts, io.Discard)
		changes, unfixed, err := planRepairs(found)
		if err != nil {
			return nil, err
		}
		if opts.diff {
			return found, errors.Join(writePatch(stdout, changes), report.WriteText(stderr, unfixed))
		}
		if len(changes) > 0 {
			if err := saveChanges(changes, stderr); err != nil {
				return nil, err
			}
			// Scan again, to check that the repairs compile and to get the new
			// positions of the remaining findings.
			if res, err = scan(ctx, opts, stderr); err != nil {
				return nil, fmt.Errorf("after the repairs: %w", err)
			}
		}
	}
	found := newFindings(known, res, opts, stderr)
	switch {
	case opts.json:
		return found, report.WriteJSON(stdout, found)
	case opts.sarif:
		return found, report.WriteSARIF(stdout, t.describe(opts.rules), found)
	default:
		return found, report.WriteText(stdout, found)
	}
}
