// Bench runs Belay and its peers on the same work and prints Markdown tables.
//
//	go run -C bench .                   # everything, in a few minutes
//	go run -C bench . -run select       # the rows whose names match
//	go run -C bench . -svg ratios.svg   # also draw the ratios
//	go run -C bench . -smoke            # check that it all runs, in seconds
//
// A CPU profile labels each sample with its row and its side, which is Belay or
// the name of a peer:
//
//	go run -C bench . -run 'pool.Do' -cpuprofile cpu.prof
//	go tool pprof -top -tagfocus side=Belay bench/cpu.prof
//
// A wrong result, or anything lost by Belay or by the careful hand-written
// version, ends the run with an error.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
)

func main() {
	if err := run(os.Args[1:], os.Stdout, os.Stderr); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A session is one run of the command.
type session struct {
	filter  *regexp.Regexp
	smoke   bool
	cpuTime bool
	rounds  int
	profile string
	svg     string

	out     io.Writer
	printed bool  // whether any table has been printed
	bars    []bar // for the chart
}

func parse(args []string, stderr io.Writer) (*session, error) {
	s := new(session)
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	filter := flags.String("run", "", "run only the rows whose name or section matches this `regexp`, in any case")
	flags.BoolVar(&s.smoke, "smoke", false, "run every row briefly; the figures mean nothing")
	flags.BoolVar(&s.cpuTime, "cputime", false, "compare CPU time in the speed and server rows, which is steadier on a busy machine (Unix only)")
	flags.IntVar(&s.rounds, "rounds", 31, "how many times each side of a speed row runs")
	flags.StringVar(&s.profile, "cpuprofile", "", "write a CPU profile to this `file`")
	flags.StringVar(&s.svg, "svg", "", "write a chart of the ratios to this `file`")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; choose rows with -run", flags.Arg(0))
	case s.rounds < 1:
		return nil, fmt.Errorf("-rounds must be positive, not %d", s.rounds)
	case s.cpuTime && processTime() == 0:
		return nil, errors.New("-cputime does not work on this system")
	}
	if _, err := os.Stat(filepath.Dir(s.svg)); err != nil { // fail before the run, which takes minutes
		return nil, fmt.Errorf("-svg: %w", err)
	}
	var err error
	if s.filter, err = regexp.Compile("(?i)" + *filter); err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	return s, nil
}

func run(args []string, stdout, stderr io.Writer) (err error) {
	// As in a server, every side works under a context that could be canceled.
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if request := os.Getenv(trialVariable); request != "" {
		return runIsolatedTrial(ctx, request, stdout)
	}

	s, err := parse(args, stderr)
	if err != nil {
		return err
	}
	s.out = stdout
	if s.profile != "" {
		f, createErr := os.Create(s.profile)
		if createErr != nil {
			return fmt.Errorf("-cpuprofile: %w", createErr)
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for _, section := range []func(context.Context) error{s.speed, s.server, s.memory, s.scale, s.losses, s.latency} {
		if err := section(ctx); err != nil {
			return err
		}
	}
	if !s.printed {
		return errors.New("no row matches -run")
	}
	if s.svg != "" {
		return writeChart(s.svg, s.bars)
	}
	return nil
}

func (s *session) wants(section, row string) bool {
	return s.filter.MatchString(section) || s.filter.MatchString(row)
}

// fullOrSmoke returns full, or brief in a smoke run.
func fullOrSmoke[T any](s *session, full, brief T) T {
	if s.smoke {
		return brief
	}
	return full
}
