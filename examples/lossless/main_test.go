package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestBelayLosesNoneOfTheGeneratedLines(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, run(t.Context(), &out, nil))
	require.Contains(t, out.String(), "Sending 100000 lines")
	require.Regexp(t, `Belay stream.Reader +[1-9]\d* +0 +0 +0\n`, out.String())
	require.Regexp(t, `goroutine \+ select \+ bufio +[1-9]\d* +[1-9]\d* `, out.String())
}

func TestBelayLosesNothingOfAnyFile(t *testing.T) {
	for name, file := range map[string]struct {
		text  string
		lines int
	}{
		"LF":              {"één\n\ntwo\ntwo\n", 4},
		"CRLF":            {"één\r\n\r\ntwo\r\ntwo\r\n", 4},
		"no last newline": {"één\n\ntwo\ntwo", 4},
		"empty":           {"", 0},
		"binary":          {"\x00\xff\r\r\n\r", 2},
		"long line":       {"a\n" + strings.Repeat("x", 9<<20) + "\nb\n", 3},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "my file.txt")
			require.NoError(t, os.WriteFile(path, []byte(file.text), 0o600))
			var out bytes.Buffer
			require.NoError(t, run(t.Context(), &out, []string{path}))
			require.Contains(t, out.String(), fmt.Sprintf("Sending %d lines", file.lines))
			require.Regexp(t, `Belay stream.Reader +\d+ +0 +0 +0\n`, out.String())
		})
	}
}

func TestAMissingFileIsNamed(t *testing.T) {
	var out bytes.Buffer
	err := run(t.Context(), &out, []string{filepath.Join(t.TempDir(), "missing.txt")})
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorContains(t, err, "missing.txt")
	require.Empty(t, out.String())
}

func TestCompareCountsEveryKindOfDamage(t *testing.T) {
	want := strings.Fields("a b a c")
	for got, wantCounts := range map[string][2]int{
		"a b a c":   {0, 0},
		"":          {4, 0},
		"b c":       {2, 0},
		"a b a x":   {1, 1},
		"a b b a c": {0, 1},
		"a b c a":   {1, 1},
	} {
		lost, corrupted := compare(want, strings.Fields(got))
		counts := [2]int{lost, corrupted}
		require.Equal(t, wantCounts, counts, got)
	}
}
