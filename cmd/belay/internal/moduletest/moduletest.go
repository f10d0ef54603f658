// Package moduletest writes a user's module to disk, for the tests of the commands.
package moduletest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/txtar"
)

// A Module is in a directory whose name has a space and an accent.
type Module struct {
	Dir   string
	Files map[string]string // their contents, by slash-separated name

	t *testing.T
}

// New extracts testdata/NAME.txtar.
func New(t *testing.T, name string) *Module {
	t.Helper()
	m := &Module{filepath.Join(t.TempDir(), "my café"), map[string]string{}, t}
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	require.NoError(t, err)
	for _, f := range archive.Files {
		m.Write(f.Name, string(f.Data))
	}
	return m
}

// Write adds or replaces a file.
func (m *Module) Write(name, text string) {
	path := filepath.Join(m.Dir, name)
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(m.t, os.WriteFile(path, []byte(text), 0o666))
	m.Files[name] = text
}

// Read returns the contents of a file on disk.
func (m *Module) Read(name string) string {
	data, err := os.ReadFile(filepath.Join(m.Dir, name))
	require.NoError(m.t, err)
	return string(data)
}

// AssertUnchanged asserts that every file is as it was written.
func (m *Module) AssertUnchanged() {
	m.t.Helper()
	for name, text := range m.Files {
		assert.Equal(m.t, text, m.Read(name))
	}
}

// Marked returns the file:line of each line that ends in the given comment.
func (m *Module) Marked(comment string) (places []string) {
	for name, text := range m.Files {
		for i, line := range strings.Split(text, "\n") {
			if strings.HasSuffix(strings.TrimSpace(line), "// "+comment) {
				places = append(places, fmt.Sprintf("%s:%d", name, i+1))
			}
		}
	}
	return places
}

// Matches returns the first group of each match of pattern in text.
func Matches(pattern, text string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, filepath.ToSlash(m[1]))
	}
	return found
}
