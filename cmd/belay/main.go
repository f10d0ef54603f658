// Belay finds cancellation bugs in Go code.
//
// Run "belay help" for its commands, and "belay COMMAND -h" for their flags.
// The same binary serves as a tool for "go vet -vettool".
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/belay/belay/audit"
	"github.com/belay/belay/cmd/belay/internal/auditor"
	"github.com/belay/belay/cmd/belay/internal/cancelcover"
	"github.com/belay/belay/cmd/belay/internal/inject"
)

// A command is one word of the command line. Its run function gets the
// arguments after that word and returns the exit status. An interrupt ends ctx.
type command struct {
	name    string
	summary string
	run     func(ctx context.Context, args []string, stdout, stderr io.Writer) int
}

var auditTool = auditor.Tool{Version: version(), All: audit.All(), Default: audit.Default()}

var commands = []command{
	{"inject", "find cancellation bugs with the tests that you have", inject.Command{Version: version()}.Run},
	{"audit", "report cancellation bugs in packages", auditTool.Audit},
	{"explain", "list the rules of audit, or explain one", auditTool.Explain},
	{"test", "run go test, and report cancellation coverage", cancelcover.Test},
	{"version", "print the version", runVersion},
}

// exitTrouble is the status of a command that could not do its work.
const exitTrouble = 2

func main() {
	if auditor.CalledByVet(os.Args[1:]) {
		auditTool.Vet()
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	status := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		usage(stderr)
		return exitTrouble
	}
	name, args := args[0], args[1:]
	switch name {
	case "help", "-h", "-help", "--help":
		if len(args) == 0 {
			usage(stdout)
			return 0
		}
		name, args, stderr = args[0], []string{"-h"}, stdout
	case "-version", "--version":
		name = "version"
	}
	for _, c := range commands {
		if c.name == name {
			return c.run(ctx, args, stdout, stderr)
		}
	}
	fmt.Fprintf(stderr, "belay: unknown command %q\n\n", name)
	usage(stderr)
	return exitTrouble
}

func usage(w io.Writer) {
	fmt.Fprint(w, "Belay finds cancellation bugs in Go code.\n\nUsage: belay COMMAND [arguments]\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-8s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\nRun \"belay help COMMAND\" for more.\n")
}
