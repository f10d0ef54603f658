package inject

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/cmd/belay/internal/gotest"
)

const usage = `Usage: belay inject [flags] [go test flags] [packages]

Inject finds cancellation bugs with the tests that the packages already have. It
runs each test many times, and in each run cancels one call's context at one place
where the code could notice. It reports what breaks, if it breaks again on a replay
and does not without the cancel. It changes no file.

It exits with 0 if it finds nothing, 1 if it finds something, and 2 if it could not
run or had nothing to cancel. To excuse a finding, put this on its line or on the
line above:

	//belay:ignore KIND reason

The kinds:

%s
Of go test's flags, it takes the build flags, -run, -skip, -short, -parallel, -cpu
and -args. -timeout limits each test's run without a cancel, by default to 30s.
-v lists every await point that was missed and every test that was skipped.

Flags:
`

const defaultTimeout = 30 * time.Second

type options struct {
	*gotest.Invocation
	budget          time.Duration
	workers         int
	shard           shard
	retry, failures bool
	json, sarif     bool
	replay          *point
}

// A shard is one of count parts of the await points. The zero shard is all of them.
type shard struct{ index, count int }

func (s shard) has(site *site) bool { return s.count == 0 || site.index%s.count == s.index-1 }

var shardSyntax = regexp.MustCompile(`^(\d{1,6})/(\d{1,6})$`)

func (s *shard) set(text string) error {
	if m := shardSyntax.FindStringSubmatch(text); m != nil {
		s.index, _ = strconv.Atoi(m[1]) // they are digits
		s.count, _ = strconv.Atoi(m[2])
	}
	if s.index < 1 || s.index > s.count {
		return errors.New("want i/n, with i from 1 to n")
	}
	return nil
}

// unsupportedFlags are those of go test that make no sense over many short runs.
var unsupportedFlags = strings.Fields(`bench blockprofile c cpuprofile exec fuzz list memprofile mutexprofile n o trace`)

// parseOptions returns [flag.ErrHelp] if it has printed the help text.
func parseOptions(args []string, help io.Writer) (*options, error) {
	var opts options
	fs := flag.NewFlagSet("inject", flag.ContinueOnError)
	fs.DurationVar(&opts.budget, "budget", 5*time.Minute, "start no more runs after this long, not counting the build")
	fs.IntVar(&opts.workers, "workers", 0, "make `n` runs at once; use 1 if the tests share a database or a port\n(default -p, or else twice the number of processors)")
	fs.Func("shard", "cancel only at part `i/n` of the await points, for a CI matrix", opts.shard.set)
	fs.BoolVar(&opts.retry, "retry", true, "repeat a canceled call that returns an error, so that the test goes on")
	fs.BoolVar(&opts.failures, "failures", false, "also list the calls that are not repeatable after a cancel")
	fs.BoolVar(&opts.json, "json", false, "print the findings as JSON")
	fs.BoolVar(&opts.sarif, "sarif", false, "print the findings as SARIF 2.1.0")
	fs.Func("replay", "cancel only at this `point`, which a finding gives, and print the test's output", func(text string) error {
		p, err := parsePoint(text)
		opts.replay = &p
		return err
	})

	var err error
	if opts.Invocation, err = gotest.Parse(args, fs); err != nil {
		return nil, err
	}
	if opts.Help {
		var kinds strings.Builder
		for _, r := range rules {
			fmt.Fprintf(&kinds, "\t%-9s %s\n", r.Name, r.Summary)
		}
		fmt.Fprintf(help, usage, &kinds)
		fs.SetOutput(help)
		fs.PrintDefaults()
		return nil, flag.ErrHelp
	}
	if i := slices.IndexFunc(unsupportedFlags, func(name string) bool { return opts.Value(name) != "" }); i >= 0 {
		return nil, fmt.Errorf("go test's -%s cannot be used here", unsupportedFlags[i])
	}
	switch {
	case opts.json && opts.sarif:
		return nil, errors.New("-json and -sarif each take over the output: give only one")
	case opts.budget <= 0:
		return nil, errors.New("-budget must be more than 0")
	case opts.workers < 0:
		return nil, errors.New("-workers must be at least 1")
	}
	return &opts, nil
}

// setWorkers sets the default number of workers. GOFLAGS must have been read.
func (opts *options) setWorkers() {
	p, _ := strconv.Atoi(opts.Value("p")) // the go command has checked it
	switch {
	case opts.replay != nil:
		opts.workers = 1
	case opts.workers > 0:
	case p > 0:
		opts.workers = p
	default:
		opts.workers = 2 * runtime.GOMAXPROCS(0) // a run spends much of its time waiting
	}
}

func (opts *options) timeout() (time.Duration, error) {
	if opts.Value("timeout") == "" {
		return defaultTimeout, nil
	}
	d, err := time.ParseDuration(opts.Value("timeout"))
	if err != nil {
		return 0, fmt.Errorf("-timeout: %w", err)
	}
	if d <= 0 {
		d = opts.budget
	}
	return d, nil
}

func (opts *options) filter() (testFilter, error) {
	filter, err := parseFilter(opts.Value("run"))
	if err != nil || opts.replay == nil {
		return filter, err
	}
	if pattern := filter.pattern(opts.replay.test); pattern != "" {
		return parseFilter(pattern)
	}
	return nil, nil
}

// testFlags returns those of go test's flags that every run gets, with the given prefix.
func (opts *options) testFlags(prefix string) (flags []string) {
	for _, name := range []string{"cpu", "parallel", "short", "skip"} {
		if value := opts.Value(name); value != "" {
			flags = append(flags, prefix+name+"="+value)
		}
	}
	return flags
}
