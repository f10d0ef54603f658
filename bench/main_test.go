package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if os.Getenv(trialVariable) != "" { // this process was started to run an isolated trial
		main()
		return
	}
	m.Run()
}

func output(t *testing.T, args ...string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(args, &out, io.Discard))
	return out.String()
}

func TestSmokeRunPrintsEveryRowAndDrawsTheRatios(t *testing.T) {
	svg := filepath.Join(t.TempDir(), "the ratios.svg")
	out := output(t, "-smoke", "-svg", svg)

	var chart struct {
		Text []string `xml:"text"`
	}
	require.NoError(t, xml.Unmarshal(must(os.ReadFile(svg)), &chart))
	for _, r := range speedRows() {
		assert.Contains(t, chart.Text, r.name)
		for _, p := range r.peers {
			assert.Contains(t, out, "| "+r.name+" | "+p.name+" |")
		}
	}
	for _, e := range echoServers() {
		assert.Contains(t, out, "| "+e.name+" |")
	}
	for _, w := range memoryRows() {
		assert.Contains(t, out, "| "+w.belay.name+" |")
	}
	for _, g := range scaleRows() {
		assert.Equal(t, 3, strings.Count(out, "| "+g.name+" |"), g.name)
	}
	for _, s := range schedulers() {
		assert.Contains(t, out, "| "+s.name+" |")
	}

	columns := 0
	for line := range strings.Lines(out) {
		bars := strings.Count(line, "|")
		if columns != 0 && bars != 0 {
			assert.Equal(t, columns, bars, line)
		}
		columns = bars
	}
}

func TestOnlyTheUsualIdiomsLose(t *testing.T) {
	for _, h := range lossRows() {
		for _, a := range []approach{h.usual, h.library} {
			lost, of := a.run(t.Context(), 30)
			assert.Positive(t, lost, "%s: %s", h.name, a.name)
			assert.LessOrEqual(t, lost, of)
		}
		for _, a := range []approach{h.careful, h.belay} {
			lost, of := a.run(t.Context(), 30)
			assert.Zero(t, lost, "%s: %s", h.name, a.name)
			assert.Positive(t, of)
		}
	}
}

func TestFilterChoosesRowsAndProfileIsWritten(t *testing.T) {
	profile := filepath.Join(t.TempDir(), "cpu.prof")
	out := output(t, "-smoke", "-run", "READY select.*reused", "-cpuprofile", profile)
	assert.Equal(t, 2, strings.Count(out, "\n| "), "a heading and one row:\n%s", out)
	assert.Positive(t, must(os.Stat(profile)).Size())
}

func TestBadArgumentsFailWithAReason(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing", "file")
	for want, args := range map[string][]string{
		"no row matches":           {"-run", "no such row"},
		"-run: error parsing":      {"-run", "("},
		"-rounds must be positive": {"-rounds", "0"},
		"choose rows with -run":    {"select"},
		"-cpuprofile":              {"-cpuprofile", missing},
		"-svg":                     {"-svg", missing},
		"nothing to draw":          {"-smoke", "-run", "lines lost", "-svg", filepath.Join(t.TempDir(), "file")},
	} {
		assert.ErrorContains(t, run(args, io.Discard, io.Discard), want)
	}
}

func TestNumbersAreFormatted(t *testing.T) {
	assert.Equal(t, "1,000,050", formatCount(1_000_050))
	assert.Equal(t, "0.81", formatRatio(0.806))
	assert.Equal(t, "12.3 ns", formatDuration(12.34))
	assert.Equal(t, "1.00 µs", formatDuration(999.7))
	assert.Equal(t, "1.50 KiB", formatSize(1536))
	assert.InDelta(t, 2, quantile([]float64{3, 1, 2}, 0.5), 0)
}
