package auditor

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// hideTests writes an overlay under which the targets have no test files, and
// returns its name, or "" if there is none. The caller removes the file.
//
// Go vet has no flag to leave tests out. It would compile them and all that they
// import, which can be most of the work, and would fail if they do not compile.
// Where an overlay cannot serve, [Tool.runUnit] still passes over them.
func hideTests(ctx context.Context, targets map[string]target) (string, error) {
	type goEnv struct{ GOFLAGS, GOMODCACHE string }
	var env goEnv
	_, err := runGo(ctx, &options{patterns: []string{"GOFLAGS", "GOMODCACHE"}}, []string{"env", "-json"}, func(e goEnv) { env = e })
	if err != nil || strings.Contains(env.GOFLAGS, "-overlay") { // there can be only one
		return "", err
	}
	hidden := make(map[string]string)
	for path, t := range targets {
		cached := report.RelativeTo(env.GOMODCACHE, t.Dir) != t.Dir // the go command allows no overlay there
		if cached || path == looseFiles || !t.hasCode() {
			continue
		}
		for _, name := range slices.Concat(t.TestGoFiles, t.XTestGoFiles) {
			hidden[filepath.Join(t.Dir, name)] = ""
		}
	}
	if len(hidden) == 0 {
		return "", nil
	}
	f, err := os.CreateTemp("", "belay-audit-*.json")
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(json.NewEncoder(f).Encode(map[string]any{"Replace": hidden}), f.Close())
}
