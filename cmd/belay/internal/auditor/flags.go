package auditor

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// options holds the command line of an audit.
type options struct {
	patterns      []string
	rules         []*analysis.Analyzer
	optionalRules bool // whether any of rules is off by default
	unsure        bool // whether to show the findings that rest on a guess
	tags          string
	tests         bool
	json, sarif   bool
	fix, diff     bool
	baseline      string // the file of -baseline or -write-baseline
	writeBaseline bool
}

// runs reports whether the named rule is among those selected.
func (o *options) runs(rule string) bool {
	return slices.ContainsFunc(o.rules, func(a *analysis.Analyzer) bool { return a.Name == rule })
}

const auditUsage = `Usage: belay audit [flags] [packages]

Audit reports cancellation bugs in the packages, by default the one in the
current directory. It exits with 0 if it finds none, 1 if it finds some, and 2
if it could not run. "belay explain" lists the rules. To excuse a finding, put
this on its line or on the line above:

	//belay:ignore RULE reason

To fail on new findings only, record the present ones once, and commit the file:

	belay audit -write-baseline belay-baseline.json ./...
	belay audit -baseline belay-baseline.json ./...

Flags:
`

// parseFlags parses the arguments of an audit. If they ask for help, it writes
// the usage message to help and returns [flag.ErrHelp].
func (t Tool) parseFlags(args []string, help io.Writer) (*options, error) {
	var (
		opts         options
		only, skip   []*analysis.Analyzer
		readBaseline bool
	)
	baselineFlag := func(given *bool) func(string) error {
		return func(name string) error {
			if name == "" {
				return errors.New("the file name is empty")
			}
			if strings.HasSuffix(name, "...") {
				return errors.New("that is a pattern of packages; give the file's name first")
			}
			opts.baseline, *given = name, true
			return nil
		}
	}
	fs := flag.NewFlagSet("audit", flag.ContinueOnError)
	fs.SetOutput(io.Discard)
	all := fs.Bool("all", false, "also run the rules that are off by default, and show unsure findings")
	fs.Func("rules", "run these comma-separated `rules` instead of the default ones, and show unsure findings", t.ruleListFlag(&only))
	fs.Func("skip", "leave out these comma-separated `rules`", t.ruleListFlag(&skip))
	fs.BoolVar(&opts.tests, "tests", false, "audit test files too")
	fs.StringVar(&opts.tags, "tags", "", "comma-separated build `tags`")
	fs.BoolVar(&opts.json, "json", false, "print the findings as JSON")
	fs.BoolVar(&opts.sarif, "sarif", false, "print the findings as SARIF 2.1.0")
	fs.BoolVar(&opts.fix, "fix", false, "make the mechanical repairs, and print the findings that remain")
	fs.BoolVar(&opts.diff, "diff", false, "print the mechanical repairs as a patch, and change nothing")
	fs.Func("baseline", "report only the findings that are not recorded in `file`", baselineFlag(&readBaseline))
	fs.Func("write-baseline", "record the findings in `file` instead of reporting them", baselineFlag(&opts.writeBaseline))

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

	opts.unsure = *all || only != nil
	switch {
	case opts.json && opts.sarif, opts.diff && (opts.json || opts.sarif):
		return nil, errors.New("-json, -sarif and -diff each take over the output: give only one")
	case opts.writeBaseline && (readBaseline || opts.json || opts.sarif || opts.fix || opts.diff):
		return nil, errors.New("-write-baseline reports no findings, so it cannot be combined with -baseline, -json, -sarif, -fix or -diff")
	case *all && only != nil:
		return nil, errors.New("-all and -rules each choose the rules: give only one")
	case *all:
		only = t.All
	case only == nil:
		only = t.Default
	}
	var err error
	opts.rules, err = t.selectRules(only, skip)
	opts.optionalRules = slices.ContainsFunc(opts.rules, func(a *analysis.Analyzer) bool { return !slices.Contains(t.Default, a) })
	return &opts, err
}
