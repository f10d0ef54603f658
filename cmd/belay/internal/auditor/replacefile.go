package auditor

import (
	"errors"
	"os"
	"path/filepath"
)

// replaceFile replaces the content of an existing file, or leaves the file
// unchanged if it fails. It follows symbolic links, keeps the permissions, and
// returns an error for a read-only file.
func replaceFile(file string, content []byte) error {
	file, err := filepath.EvalSymlinks(file)
	if err != nil {
		return err
	}
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	if info.Mode()&0o200 == 0 {
		return errors.New("it is read-only")
	}
	tmp, err := os.CreateTemp(filepath.Dir(file), ".belay-*")
	if err != nil {
		return err
	}
	defer os.Remove(tmp.Name())
	_, err = tmp.Write(content)
	if err := errors.Join(err, tmp.Chmod(info.Mode()), tmp.Close()); err != nil {
		return err
	}
	return os.Rename(tmp.Name(), file)
}
