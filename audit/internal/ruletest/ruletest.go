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

// Run checks the findings of a, and their fixes, in the package testdata/a of
// the rule's folder, which it loads as a part of this module.
func Run(t *testing.T, a *analysis.Analyzer) {
	t.Helper()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	analysistest.RunWithSuggestedFixes(t, root, a, "./"+path.Join("audit", a.Name, "testdata", "a"))
}
