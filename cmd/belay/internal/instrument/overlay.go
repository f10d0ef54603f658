package instrument

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"

	"github.com/belay/belay/cmd/belay/internal/gotest"
)

// An overlayFile is what the go command's -overlay flag names.
type overlayFile struct {
	Replace map[string]string // an empty path deletes the file
}

// readOverlay returns the user's own overlay, with absolute paths.
func readOverlay(inv *gotest.Invocation) (map[string]string, error) {
	replace := map[string]string{}
	name := inv.Value("overlay")
	if name == "" {
		return replace, nil
	}
	data, err := os.ReadFile(inv.Path(name))
	if err != nil {
		return nil, err
	}
	var overlay overlayFile
	if err := json.Unmarshal(data, &overlay); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for from, to := range overlay.Replace {
		if to != "" {
			to = inv.Path(to)
		}
		replace[inv.Path(from)] = to
	}
	return replace, nil
}

// AddFile adds a file, which need not exist, at an absolute path.
func (prog *Program) AddFile(path string, source []byte) { prog.added[path] = source }

// WriteOverlay writes the rewritten and added files under dir, and returns the
// path of an overlay that lays them over the user's own.
func (prog *Program) WriteOverlay(dir string) (string, error) {
	sources := maps.Clone(prog.added)
	for path, f := range prog.Files {
		if source := f.rewrite(); source != nil {
			sources[path] = source
		}
	}
	replace := maps.Clone(prog.overlay)
	for path, source := range sources {
		folder, err := os.MkdirTemp(dir, "")
		if err != nil {
			return "", err
		}
		replace[path] = filepath.Join(folder, filepath.Base(path))
		if err := os.WriteFile(replace[path], source, 0o600); err != nil {
			return "", err
		}
	}
	data, err := json.Marshal(overlayFile{replace})
	if err != nil {
		return "", err
	}
	name := filepath.Join(dir, "overlay.json")
	return name, os.WriteFile(name, data, 0o600)
}
