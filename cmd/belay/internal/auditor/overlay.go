package auditor

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// excludedFile is a Go file that no set of build tags selects.
const excludedFile = "//go:build belay && !belay\n\npackage excluded\n"

// hideTests writes an overlay in dir that excludes the test files of the
// targets from the build. It returns the flags that make the go command use it.
//
// Go vet has no flag to leave tests out. It would compile them and all that they
// import, which can be most of the work, and would fail if they do not compile.
// The overlay replaces the files rather than deleting them, because any package
// may name one in a //go:embed directive. Where an overlay is not possible,
// [Tool.runUnit] still skips the test files.
func hideTests(dir string, env goEnv, targets map[string]target) ([]string, error) {
	if strings.Contains(env.GOFLAGS, "-overlay") { // the go command takes only one
		return nil, nil
	}
	overlay, excluded := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "excluded.go")
	replace := make(map[string]string)
	for path, t := range targets {
		inModuleCache := report.RelativeTo(env.GOMODCACHE, t.Dir) != t.Dir // the go command allows no overlay there
		if inModuleCache || path == looseFiles || !t.hasCode() {
			continue
		}
		for _, name := range slices.Concat(t.TestGoFiles, t.XTestGoFiles) {
			replace[filepath.Join(t.Dir, name)] = excluded
		}
	}
	data, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return nil, err
	}
	return []string{"-overlay=" + overlay}, errors.Join(os.WriteFile(excluded, []byte(excludedFile), 0o600), os.WriteFile(overlay, data, 0o600))
}
