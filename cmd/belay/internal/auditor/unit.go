package auditor

import (
	"encoding/json"
	"fmt"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// unitFlag tells the tool that an audit started go vet, and on which packages
// to run the rules. The others are analyzed only for their facts.
const (
	unitFlag  = "belay.unit"
	unitLocal = "local" // those that the user may edit: see local
	unitAll   = "all"
)

// A record is what the tool prints, and go vet caches, for one package.
//
// Go vet replays a cached record whether the package was asked for or merely
// imported, then or now. So a record depends on neither (which is why the usual
// output of unitchecker cannot serve: it would be empty for a package that was
// first seen as an import). It covers the default rules or, with -all, every
// rule, so that all choices of rules share two sets of records.
type record struct {
	Package  string            // for an external test, the package under test
	Audited  bool              // the rules ran
	Findings []report.Finding  `json:",omitempty"` // file names relative to the package, if inside it
	Failures map[string]string `json:",omitempty"` // by rule
}

// runUnit prints the record of the package that args describes, and exits.
func (t Tool) runUnit(args []string) {
	path := args[len(args)-1]
	data, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	var cfg unitchecker.Config
	if err := json.Unmarshal(data, &cfg); err != nil {
		log.Fatalf("reading %s: %v", path, err)
	}
	rec := record{Package: underTest(&cfg)}
	rec.Audited = rec.Package == looseFiles || local(&cfg) || slices.Contains(args, "-"+unitFlag+"="+unitAll)
	if !slices.Contains(args, "-tests") {
		cfg.GoFiles = slices.DeleteFunc(cfg.GoFiles, isTest)
	}
	if len(cfg.GoFiles) == 0 {
		if err := skipUnit(&cfg, &rec); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}

	cfg.VetxOnly = false // or unitchecker would keep its errors to itself
	if data, err = json.Marshal(cfg); err == nil {
		err = os.WriteFile(path, data, 0o600) // go vet wrote it for this process alone
	}
	if err != nil {
		log.Fatal(err)
	}
	rules := t.Default
	if slices.Contains(args, "-all") {
		rules = t.All
	}
	unitchecker.Run(path, []*analysis.Analyzer{recorder(rules, cfg.Dir, &rec)})
}

// underTest returns the import path of a package or, for an external test, of
// the package that it tests. The path alone cannot tell them apart, since a
// directory's name may end in _test too.
func underTest(cfg *unitchecker.Config) string {
	path, suffixed := strings.CutSuffix(cfg.ImportPath, "_test")
	if !suffixed {
		return path
	}
	for _, name := range cfg.GoFiles {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.PackageClauseOnly)
		if err != nil || !isTest(name) || !strings.HasSuffix(file.Name.Name, "_test") {
			return cfg.ImportPath
		}
	}
	return path
}

// local reports whether a package is the user's own, not one of the standard
// library, the module cache or a vendor directory. Being in a main module would
// be the plainer test, but is no part of the cache's key: one directory can be
// a main module now and another module's replacement later.
func local(cfg *unitchecker.Config) bool {
	module := cfg.Module
	if module == nil { // Go 1.26 sends only these two fields, and Go 1.27 sends neither
		module = &analysis.Module{Path: cfg.ModulePath, Version: cfg.ModuleVersion} //nolint:staticcheck // needed for Go 1.26
	}
	if module.Path == "" {
		return false
	}
	dir := filepath.ToSlash(cfg.Dir)
	fetched := strings.Contains(dir, "@v") || strings.HasSuffix(dir, "/vendor/"+cfg.ImportPath)
	return module.Version == "" || !fetched
}

// skipUnit leaves the files that go vet expects of a package, for one that has
// only tests. Nothing that is analyzed imports it.
func skipUnit(cfg *unitchecker.Config, rec *record) error {
	data, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	if err := os.WriteFile(cfg.VetxOutput, nil, 0o600); err != nil {
		return err
	}
	return os.WriteFile(cfg.Stdout, data, 0o600)
}

// An outcome is what one rule made of one package.
type outcome struct {
	rule    string
	found   []analysis.Diagnostic
	failure error
}

// recorder returns an analyzer that completes rec and prints it.
func recorder(rules []*analysis.Analyzer, dir string, rec *record) *analysis.Analyzer {
	root := &analysis.Analyzer{Name: "belay", Doc: "print the record of a package"}
	var outcomes []*outcome
	for _, a := range rules {
		if rec.Audited || len(a.FactTypes) > 0 {
			o := &outcome{rule: a.Name}
			outcomes = append(outcomes, o)
			root.Requires = append(root.Requires, capture(a, o))
		} else {
			root.Requires = append(root.Requires, factSources(a.Requires)...)
		}
	}
	root.Run = func(pass *analysis.Pass) (any, error) {
		rec.Failures = make(map[string]string)
		for _, o := range outcomes {
			if o.failure != nil {
				rec.Failures[o.rule] = o.failure.Error()
			}
			for _, d := range o.found {
				f := newFinding(pass.Fset, o.rule, d)
				f.MapFiles(func(file string) string { return report.RelativeTo(dir, file) })
				rec.Findings = append(rec.Findings, f)
			}
		}
		return nil, json.NewEncoder(os.Stdout).Encode(rec)
	}
	return root
}

// capture returns a copy of a that leaves its findings and any failure in o,
// so that a broken rule harms only an audit that asks for it.
func capture(a *analysis.Analyzer, o *outcome) *analysis.Analyzer {
	captured := *a
	captured.ResultType = nil
	captured.Run = func(pass *analysis.Pass) (any, error) {
		defer func() {
			if v := recover(); v != nil {
				o.failure = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
			}
		}()
		inner := *pass
		inner.Report = func(d analysis.Diagnostic) { o.found = append(o.found, d) }
		_, o.failure = a.Run(&inner)
		return nil, nil
	}
	return &captured
}

// factSources returns those of analyzers, and of all that they require, that
// export facts.
func factSources(analyzers []*analysis.Analyzer) []*analysis.Analyzer {
	var sources []*analysis.Analyzer
	for _, a := range analyzers {
		if len(a.FactTypes) > 0 {
			sources = append(sources, a)
		} else {
			sources = append(sources, factSources(a.Requires)...)
		}
	}
	return sources
}
