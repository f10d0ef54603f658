package auditor

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"go/token"
	"io"
	"log"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/belay/belay/cmd/belay/internal/gotool"
)

// CalledByVet reports whether args, the command line after the program's name,
// is one that go vet gives its tool.
func CalledByVet(args []string) bool {
	if len(args) == 0 {
		return false
	}
	first, last := args[0], args[len(args)-1]
	return first == "-V=full" || first == "-flags" ||
		strings.HasSuffix(last, ".cfg") && (len(args) == 1 || strings.HasPrefix(first, "-"))
}

// Vet acts as the tool of go vet, with the arguments in os.Args, and exits.
func (t Tool) Vet() {
	log.SetFlags(0)
	log.SetPrefix("belay: ")
	args := os.Args[1:]
	if args[0] == "-V=full" {
		// Go vet sets GOVERSION for its tool. This is the one call that it makes
		// only once and whose standard error it shows.
		if err := gotool.CheckVersion(os.Getenv("GOVERSION")); err != nil {
			log.Fatal(err)
		}
		if err := printBuildID(); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
	if os.Getenv("GOGC") == "" {
		// The process is short-lived, and nearly all that it allocates stays in use.
		debug.SetGCPercent(400)
	}
	tests := flag.Bool("tests", false, "audit test files too")
	flag.String(unitFlag, "", "for the use of belay audit")
	if slices.Contains(args, "-"+unitFlag+"="+unitLocal) || slices.Contains(args, "-"+unitFlag+"="+unitAll) {
		t.runUnit(args)
	}

	// Unitchecker ignores -all and enables every analyzer, so turn the optional
	// ones off. The user's own flags come after these, and so override them.
	all := slices.ContainsFunc(args, func(arg string) bool {
		name := strings.TrimLeft(arg, "-")
		return name == "all" || name == "all=true"
	})
	var analyzers []*analysis.Analyzer
	for _, a := range t.All {
		if !all && !slices.Contains(t.Default, a) {
			os.Args = slices.Insert(os.Args, 1, "-"+a.Name+"=false")
		}
		if all || slices.Contains(args, "-"+a.Name) {
			reportUnsure(a)
		}
		analyzers = append(analyzers, forVet(a, tests))
	}
	unitchecker.Main(analyzers...)
}

// forVet returns a copy of a that skips test files unless *tests is set. It adds
// the name of the rule to each message, because go vet does not print it.
func forVet(a *analysis.Analyzer, tests *bool) *analysis.Analyzer {
	named := *a
	named.Run = func(pass *analysis.Pass) (any, error) {
		filtered := *pass
		filtered.Report = func(d analysis.Diagnostic) {
			if *tests || !inTest(pass.Fset, d.Pos) {
				d.Message += " (" + a.Name + ")"
				pass.Report(d)
			}
		}
		return a.Run(&filtered)
	}
	return &named
}

func inTest(fset *token.FileSet, pos token.Pos) bool { return isTest(fset.File(pos).Name()) }

func isTest(file string) bool { return strings.HasSuffix(file, "_test.go") }

// printBuildID identifies this binary to go vet's cache. unitchecker's own
// answer starts with the binary's path, which go vet misreads if it has a space.
func printBuildID() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	f, err := os.Open(self)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, f); err != nil {
		return err
	}
	_, err = fmt.Printf("belay version devel buildID=%x\n", hash.Sum(nil))
	return err
}
