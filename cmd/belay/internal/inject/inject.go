// Package inject is the command "belay inject", which finds cancellation bugs with
// the tests that a project already has.
//
// It builds each package's tests once, rewritten so that every call that hands a
// context to the module gets a child context of its own (rewrite.go). Package agent
// controls those children from inside the test process. A first run of each test,
// its baseline, lists the await points that each call reaches. Every later run
// cancels one call at one of them (search.go), and is watched until the process
// has settled (run.go). The fault_*.go files say what counts as a fault, and
// confirm.go replays each fault and runs the controls that rule out other causes.
package inject

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"go/version"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/cmd/belay/internal/instrument"
	"github.com/belay/belay/cmd/belay/internal/progress"
	"github.com/belay/belay/cmd/belay/internal/report"
)

// A Command is "belay inject".
type Command struct{ Version string }

// Run runs the command with the arguments after "inject", and returns its exit
// status. If ctx is done it stops, and prints what it has found.
func (c Command) Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	opts, err := parseOptions(args, stderr)
	if errors.Is(err, flag.ErrHelp) {
		return report.ExitClean
	}
	status := report.ExitTrouble
	if err == nil {
		status, err = c.run(ctx, opts, stdout, stderr)
	}
	if err != nil {
		fmt.Fprintln(stderr, "belay inject:", err)
		return report.ExitTrouble
	}
	return status
}

func (c Command) run(ctx context.Context, opts *options, stdout, stderr io.Writer) (int, error) {
	var status atomic.Pointer[func() string]
	status.Store(new(func() string { return "reading the packages" }))
	stopProgress := progress.Show(stderr, func() string { return "belay inject: " + (*status.Load())() })
	defer stopProgress()

	// The name is short, because tests put Unix sockets in their temporary directories.
	workDir, err := os.MkdirTemp("", "belay")
	if err != nil {
		return 0, err
	}
	defer removeAll(workDir)
	s, err := prepare(ctx, opts, workDir, &status)
	if err != nil {
		return 0, err
	}
	self := opts.Self(ctx)
	if err := s.run(ctx); err != nil {
		return 0, err
	}
	stopProgress()

	found := s.findings(self)
	switch {
	case opts.json:
		err, stdout = report.WriteJSON(stdout, found), stderr
	case opts.sarif:
		err, stdout = report.WriteSARIF(stdout, report.Tool{Name: "belay inject", Version: c.Version, Rules: rules}, found), stderr
	default:
		err = report.WriteText(stdout, found)
	}
	if err != nil {
		return 0, err
	}
	s.summarize(stdout, len(found))
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	return report.ExitStatus(found), s.whyNothingWasCanceled()
}

// prepare builds the tests, and returns a search that is ready to run them.
func prepare(ctx context.Context, opts *options, workDir string, status *atomic.Pointer[func() string]) (*search, error) {
	env, err := opts.ReadEnvironment(ctx)
	if err != nil {
		return nil, err
	}
	if release, _, _ := strings.Cut(env.GOVERSION, " "); version.IsValid(release) && version.Compare(version.Lang(release), "go1.26") < 0 {
		return nil, fmt.Errorf("the go command is %s, and Go 1.26 or later is needed", release)
	}
	opts.Env = append(opts.Env, leakExperiment(env)...)
	opts.setWorkers()
	timeout, err := opts.timeout()
	if err != nil {
		return nil, err
	}
	filter, err := opts.filter()
	if err != nil {
		return nil, err
	}
	src, err := load(ctx, opts)
	if err != nil {
		return nil, err
	}
	overlay, err := src.prog.WriteOverlay(workDir)
	if err != nil {
		return nil, err
	}

	binaries := src.binaries(workDir, filter)
	var built atomic.Int64
	status.Store(new(func() string { return fmt.Sprintf("built %d of %d packages", built.Load(), len(binaries)) }))
	if err := build(ctx, opts.Invocation, overlay, binaries, &built); err != nil {
		return nil, err
	}
	args := func(test string) []string {
		return slices.Concat([]string{"-test.paniconexit0", "-test.run=" + filter.pattern(test)}, opts.testFlags("-test."), opts.BinaryArgs)
	}
	s := &search{
		runner:   &runner{source: src, workDir: workDir, env: testEnvironment(env.GOROOT), args: args, timeout: timeout},
		opts:     opts,
		status:   status,
		untested: listTests(binaries),
		bySite:   map[string]*target{},
	}
	s.selected = len(s.untested)
	for _, b := range binaries {
		if b.err != nil {
			s.skipped = append(s.skipped, skip{b.pkg, "its rewritten tests do not build: " + b.err.Error()})
		}
	}
	return s, nil
}

func load(ctx context.Context, opts *options) (*source, error) {
	prog, err := instrument.Load(ctx, opts.Invocation)
	switch {
	case err != nil:
		return nil, err
	case len(prog.Errors) > 0:
		return nil, errors.New("the packages do not build:\n" + strings.Join(prog.Errors, "\n"))
	case len(prog.Named) == 0 || prog.Named[0].Module == nil:
		return nil, errors.New("the arguments name no package of the main module; name packages such as ./..., not files")
	}
	src, err := newSource(prog, opts.IsTrue("race"))
	if p := opts.replay; err == nil && p != nil && !src.resolve(p, prog.Named[0].ImportPath) {
		return nil, fmt.Errorf("the code has moved since this replay command was printed; use -run '^%s$' in place of -replay", p.test)
	}
	return src, err
}
