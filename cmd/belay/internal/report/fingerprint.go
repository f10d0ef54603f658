package report

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/mod/modfile"
)

// A Fingerprint identifies a finding from one commit to the next. It leaves out
// what can change while the bug stays the same: the line number, the message,
// comments, indentation, line endings and the location of the checkout.
//
// Baseline files and code scanning services store fingerprints, so a change to
// the way that they are computed needs a new version of the baseline format.
type Fingerprint struct {
	Location
	Function string `json:"function"` // the enclosing declaration, or "" outside any function
	Rule     string `json:"rule"`
	Code     string `json:"code"` // the finding's line, without comments or extra white space
}

// A Location names a file independently of where its module is checked out.
type Location struct {
	Module string `json:"module"` // the module path, or "" for a file in no module
	File   string `json:"file"`   // slash-separated, and relative to the module's root
}

// Fingerprints returns the fingerprint of each finding. It reads their files.
func Fingerprints(found []Finding) []Fingerprint {
	return make(sources).fingerprints(found)
}

func (s sources) fingerprints(found []Finding) []Fingerprint {
	prints := make([]Fingerprint, len(found))
	for i, f := range found {
		src := s.get(f.File)
		module, root := FindModule(filepath.Dir(f.File))
		file, _ := filepath.Abs(f.File)
		prints[i] = Fingerprint{
			Location: Location{module, filepath.ToSlash(RelativeTo(root, file))},
			Function: src.function(f.Line),
			Rule:     f.Rule,
			Code:     src.code(f.Line),
		}
	}
	return prints
}

// FindModule returns the path and the absolute root directory of the module
// that contains dir. If there is none, it returns "" and dir made absolute.
func FindModule(dir string) (module, root string) {
	dir, _ = filepath.Abs(dir)
	for root := dir; ; root = filepath.Dir(root) {
		if data, err := os.ReadFile(filepath.Join(root, "go.mod")); err == nil {
			return modfile.ModulePath(data), root
		}
		if root == filepath.Dir(root) {
			return "", dir
		}
	}
}

// Hash returns a digest of p. It covers the directory of the file but not its
// name, so it stays the same when a function moves within its package.
func (p Fingerprint) Hash() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\n%s\n%s\n%s\n%s", p.Module, path.Dir(p.File), p.Function, p.Rule, p.Code))
	return fmt.Sprintf("%x", sum[:8])
}
