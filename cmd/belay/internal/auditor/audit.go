// Package auditor is "belay audit", "belay explain" and the vet tool behind them.
//
// An audit runs "go vet -vettool" on this same binary, which go vet then starts
// once for each package (unit.go) and whose output it caches. So an audit sees
// the packages that a build would, and repeats no work for an unchanged one.
package auditor

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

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

type options struct {
	patterns    []string
	rules       []*analysis.Analyzer
	tags        string
	tests       bool
	json, sarif bool
	fix, diff   bool

	beyondDefault bool // some of the rules are off by default
}

const auditUsage = `Usage: belay audit [flags] [packages]

Audit reports cancellation bugs in the packages, by default the one in the
current directory. It exits with 0 if it finds none, 1 if it finds some, and 2
if it could not run. "belay explain" lists the rules. To excuse a finding, put
this on its line or on the line above:

	//belay:ignore RULE reason

Flags:
`

// Audit runs "belay audit" and returns its exit status.
func (t Tool) Audit(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := t.parse(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return report.ExitClean
	}
	status := report.ExitTrouble
	if err == nil {
		status, err = t.audit(ctx, opts, stdout, stderr)
	}
	if err == nil {
		return status
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	fmt.Fprintf(stderr, "belay audit: %v\n", err)
	return report.ExitTrouble
}

func (t Tool) parse(args []string, help io.Writer) (*options, error) {
	var (
		opts       options
		only, skip []*analysis.Analyzer
	)
	fs := flag.NewFlagSet("audit", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	all := fs.Bool("all", false, "also run the rules that are off by default")
	fs.Func("rules", "run these comma-separated `rules` instead of the default ones", t.ruleList(&only))
	fs.Func("skip", "leave out these comma-separated `rules`", t.ruleList(&skip))
	fs.BoolVar(&opts.tests, "tests", false, "audit test files too")
	fs.StringVar(&opts.tags, "tags", "", "comma-separated build `tags`")
	fs.BoolVar(&opts.json, "json", false, "print the findings as JSON")
	fs.BoolVar(&opts.sarif, "sarif", false, "print the findings as SARIF 2.1.0")
	fs.BoolVar(&opts.fix, "fix", false, "make the mechanical repairs, and print the findings that remain")
	fs.BoolVar(&opts.diff, "diff", false, "print the mechanical repairs as a patch, and change nothing")

	// Flags may follow packages, as they may with go test.
	for len(args) > 0 {
		if err := fs.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(help, auditUsage)
			fs.SetOutput(help)
			fs.PrintDefaults()
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf("%w\nRun \"belay help audit\" for the flags", err)
		}
		if args = fs.Args(); len(args) > 0 {
			opts.patterns, args = append(opts.patterns, args[0]), args[1:]
		}
	}

	switch {
	case opts.json && opts.sarif, opts.diff && (opts.json || opts.sarif):
		return nil, errors.New("-json, -sarif and -diff each take over the output: give only one")
	case *all && only != nil:
		return nil, errors.New("-all and -rules each choose the rules: give only one")
	case *all:
		only = t.All
	case only == nil:
		only = t.Default
	}
	var err error
	opts.rules, err = t.choose(only, skip)
	opts.beyondDefault = slices.ContainsFunc(opts.rules, func(a *analysis.Analyzer) bool { return !slices.Contains(t.Default, a) })
	return &opts, err
}

func (t Tool) audit(ctx context.Context, opts *options, stdout, stderr io.Writer) (int, error) {
	if err := gotool.Check(ctx, ""); err != nil {
		return 0, err
	}
	found, err := scan(ctx, opts, stderr)
	if err != nil {
		return 0, err
	}
	if opts.fix || opts.diff {
		changes, unfixed, err := repair(found)
		if err != nil {
			return 0, err
		}
		if opts.diff {
			return report.ExitStatus(found), errors.Join(writePatch(stdout, changes), report.WriteText(stderr, unfixed))
		}
		if len(changes) > 0 {
			if err := save(changes, stderr); err != nil {
				return 0, err
			}
			// What remains has moved, and the repairs must be seen to compile.
			if found, err = scan(ctx, opts, stderr); err != nil {
				return 0, fmt.Errorf("after the repairs: %w", err)
			}
		}
	}
	switch {
	case opts.json:
		err = report.WriteJSON(stdout, found)
	case opts.sarif:
		err = report.WriteSARIF(stdout, t.describe(opts.rules), found)
	default:
		err = report.WriteText(stdout, found)
	}
	return report.ExitStatus(found), err
}

// describe returns the description of t and its rules that SARIF needs.
func (t Tool) describe(rules []*analysis.Analyzer) report.Tool {
	tool := report.Tool{Name: "belay", Version: t.Version}
	for _, a := range rules {
		tool.Rules = append(tool.Rules, report.Rule{Name: a.Name, Summary: summary(a), Description: a.Doc})
	}
	return tool
}

// summary returns the first paragraph of a rule's doc, on one line.
func summary(a *analysis.Analyzer) string {
	first, _, _ := strings.Cut(a.Doc, "\n\n")
	return strings.Join(strings.Fields(first), " ")
}
