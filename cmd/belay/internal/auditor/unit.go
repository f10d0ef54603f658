package auditor

import (
	"encoding/json"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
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
	unitLocal = "local" // those that the user may edit; see isLocal
	unitAll   = "all"
)

// A record is what the tool prints, and go vet caches, for one package.
//
// Go 1.26's vet replays a cached record whether the package was a target or only
// an import, in this run or the one that cached it. So a record must be the same
// in both cases. The usual output of unitchecker is not: it is empty for a
// package that was first seen as an import.
//
// A record covers either the default rules or, with -all, every rule. Any
// selection of rules can therefore use one of two sets of cached records.
type record struct {
	Package  string              // for an external test, the package under test
	Audited  bool                // whether the rules ran
	Findings []report.Finding    `json:",omitempty"` // file names relative to the package, if inside it
	Unsure   []report.Finding    `json:",omitempty"` // the same, for those that rest on a guess
	Failures map[string]string   `json:",omitempty"` // by rule
	Skipped  map[string][]string `json:",omitempty"` // by rule, a line for each function that it could not check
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
	rec := record{Package: packageUnderTest(&cfg)}
	rec.Audited = rec.Package == looseFiles || isLocal(&cfg) || slices.Contains(args, "-"+unitFlag+"="+unitAll)
	if !slices.Contains(args, "-tests") {
		cfg.GoFiles = slices.DeleteFunc(cfg.GoFiles, isTest)
	}
	if len(cfg.GoFiles) == 0 {
		if err := skipUnit(&cfg, &rec); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}

	cfg.VetxOnly = false // otherwise unitchecker would not print its errors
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

// packageUnderTest returns the import path of a package or, for an external test, of
// the package that it tests. The path alone cannot tell them apart, since a
// directory's name may end in _test too.
func packageUnderTest(cfg *unitchecker.Config) string {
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

// isLocal reports whether a package is the user's own, rather than part of the
// standard library, the module cache or a vendor directory.
//
// Asking whether it is in a main module would be simpler, but the answer is not
// part of the cache key: one directory can be a main module in one run, and the
// replacement of a dependency in the next.
func isLocal(cfg *unitchecker.Config) bool {
	module := cfg.Module
	if module == nil { // Go 1.26 sends only these two fields, and Go 1.27 sends neither
		module = &analysis.Module{Path: cfg.ModulePath, Version: cfg.ModuleVersion}
	}
	if module.Path == "" {
		return false
	}
	dir := filepath.ToSlash(cfg.Dir)
	fetched := strings.Contains(dir, "@v") || strings.HasSuffix(dir, "/vendor/"+cfg.ImportPath)
	return module.Version == "" || !fetched
}

// skipUnit writes the output files that go vet expects, for a package that has
// only test files. Its facts can be empty, since no analyzed package imports it.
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
