package cancelcover

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
)

// An overlayFile is what the go command's -overlay flag names.
type overlayFile struct {
	Replace map[string]string // an empty path deletes the file
}

// readOverlay returns the user's own overlay, with absolute paths.
func readOverlay(inv *invocation) (map[string]string, error) {
	replace := map[string]string{}
	name := inv.values["overlay"]
	if name == "" {
		return replace, nil
	}
	data, err := os.ReadFile(inv.path(name))
	if err != nil {
		return nil, err
	}
	var overlay overlayFile
	if err := json.Unmarshal(data, &overlay); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for from, to := range overlay.Replace {
		if to != "" {
			to = inv.path(to)
		}
		replace[inv.path(from)] = to
	}
	return replace, nil
}

// writeOverlay writes the rewritten files under dir, and returns the path of an
// overlay that lays them over the user's own.
func (prog *program) writeOverlay(dir string) (string, error) {
	replace := maps.Clone(prog.overlay)
	for path, f := range prog.files {
		source := prog.rewrite(f)
		if source == nil {
			continue
		}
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
