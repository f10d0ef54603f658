// Package ruletest runs a rule over test data that imports Belay itself, so
// that neither the data nor the rule can drift from the real API.
package ruletest

import (
	"path"
	"path/filepath"
	"testing"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/analysistest"
)

// Run checks the findings of a, and their fixes, in the named packages under
// the rule's testdata, which it loads as a part of this module.
func Run(t *testing.T, a *analysis.Analyzer, packages ...string) {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	var patterns []string
	for _, name := range packages {
		patterns = append(patterns, "./"+path.Join("audit", a.Name, "testdata", name))
	}
	analysistest.RunWithSuggestedFixes(t, root, a, patterns...)
}
