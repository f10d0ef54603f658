package gotool

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyALaterReleaseIsRefused(t *testing.T) {
	for _, tc := range []struct{ builtWith, inUse, advice string }{
		{"go1.26.8", "go1.26.8\n", ""},
		{"go1.26.0", "go1.26.8", ""},
		{"go1.27rc1", "go1.27.3", ""},
		{"go1.27.3", "go1.26.8", ""},
		{"go1.100.0", "go1.99.0", ""},
		{"go1.26.8", "", ""},
		{"unknown", "go1.27.3", ""},
		{"go1.26.8", "go1.27.3\r\n", "GOTOOLCHAIN=go1.27.3 go install"},
		{"go1.26.8-X:jsonv2", "go1.27rc1 X:jsonv2", "GOTOOLCHAIN=go1.27rc1 go install"},
		{"go1.27.3", "go1.28-devel_1a2b3c", "go tool belay"},
	} {
		err := compare(tc.builtWith, tc.inUse)
		if tc.advice == "" {
			assert.NoError(t, err, "%+v", tc)
		} else if assert.ErrorContains(t, err, tc.advice, "%+v", tc) {
			assert.Len(t, strings.Split(err.Error(), "\n"), 2)
		}
	}
}

func TestTheDirectoryChoosesTheGoCommand(t *testing.T) {
	t.Setenv("GOTOOLCHAIN", "path") // search PATH for a toolchain, and never download one
	t.Setenv("GOWORK", "off")
	dir := t.TempDir()
	require.NoError(t, Check(t.Context(), dir))

	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\ngo 1.26.0\ntoolchain go1.999.0\n"), 0o644))
	assert.ErrorContains(t, Check(t.Context(), dir), "go1.999.0")
}

func TestAMissingGoCommandIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	assert.ErrorContains(t, Check(t.Context(), ""), "cannot run the go command")
}
