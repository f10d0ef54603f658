package report_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/belay/belay/cmd/belay/internal/report"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var leak = report.Finding{
	Rule:    "leak",
	Remark:  report.AtLine("a.go", 9, "a goroutine is left"),
	Related: []report.Remark{{File: "b.go", Line: 3, Column: 2, Message: "canceled (here)"}, report.AtLine("a.go", 9, "blocked")},
	Stack:   []report.Remark{report.AtLine("a.go", 9, "m.send"), report.AtLine("a.go", 5, "m.Run")},
	Replay:  "belay inject -run TestRun",
}

func TestTextIndentsAllButTheFirstLineOfAFinding(t *testing.T) {
	var out strings.Builder
	spin := report.Finding{Rule: "spinloop", Remark: report.Remark{File: "a.go", Line: 2, Column: 7, Message: "it spins"}}
	require.NoError(t, report.WriteText(&out, report.Sort([]report.Finding{leak, spin, leak})))
	assert.Equal(t, `a.go:2:7: it spins (spinloop)
a.go:9: a goroutine is left (leak)
	b.go:3: canceled (here)
	a.go:9: blocked
	stack:
		a.go:9 m.send
		a.go:5 m.Run
	replay: belay inject -run TestRun
`, out.String())
}

// sarifRun is the part of a SARIF run that these tests look at.
type sarifRun struct {
	Tool struct {
		Driver struct {
			Rules []struct{ FullDescription struct{ Text string } }
		}
	}
	Results []struct {
		Message             struct{ Text string }
		Locations           json.RawMessage
		PartialFingerprints map[string]string
		CodeFlows           []struct {
			ThreadFlows []struct{ Locations []sarifStep }
		}
		Stacks []struct{ Frames []sarifStep }
	}
}

type sarifStep struct {
	Location struct{ Message struct{ Text string } }
}

func messages(steps []sarifStep) (texts []string) {
	for _, s := range steps {
		texts = append(texts, s.Location.Message.Text)
	}
	return texts
}

func sarif(t *testing.T, description string, found ...report.Finding) sarifRun {
	var out strings.Builder
	require.NoError(t, report.WriteSARIF(&out, report.Tool{Rules: []report.Rule{{Name: "leak", Description: description}}}, found))
	var log struct{ Runs []sarifRun }
	require.NoError(t, json.Unmarshal([]byte(out.String()), &log))
	return log.Runs[0]
}

func TestSARIFGivesTheStepsInOrderAndNoColumnForAWholeLine(t *testing.T) {
	result := sarif(t, "", leak).Results[0]
	assert.JSONEq(t, `[{"physicalLocation": {
		"artifactLocation": {"uri": "a.go", "uriBaseId": "%SRCROOT%"}, "region": {"startLine": 9}
	}}]`, string(result.Locations))
	assert.Equal(t, []string{"canceled (here)", "blocked"}, messages(result.CodeFlows[0].ThreadFlows[0].Locations))
	assert.Equal(t, []string{"m.send", "m.Run"}, messages(result.Stacks[0].Frames))
	assert.Contains(t, result.Message.Text, leak.Replay)
}

func TestAFullDescriptionHasNoExamplesAndFitsGitHubsLimit(t *testing.T) {
	full := func(description string) string {
		return sarif(t, description).Tool.Driver.Rules[0].FullDescription.Text
	}
	assert.Equal(t, "find leaks\n\nThey use memory.", full("find leaks\n\nThey use\nmemory.\n\nWrong:\n\n\tgo f()"))
	assert.Equal(t, 1024, utf8.RuneCountInString(full(strings.Repeat("é", 2000))))
}

func TestSARIFFingerprintsAreDistinctAndSurviveEdits(t *testing.T) {
	fingerprints := func(source, message string, lines ...int) (prints []string) {
		t.Chdir(t.TempDir())
		require.NoError(t, os.WriteFile("go.mod", []byte("module m\n"), 0o644))
		require.NoError(t, os.WriteFile("a.go", []byte(source), 0o644))
		var found []report.Finding
		for _, line := range lines {
			found = append(found, report.Finding{Rule: "leak", Remark: report.AtLine("a.go", line, message)})
		}
		for _, result := range sarif(t, "", found...).Results {
			prints = append(prints, result.PartialFingerprints["primaryLocationLineHash"])
		}
		return prints
	}
	before := fingerprints("package m\nfunc f() {\n\tgo g()\n\tgo g()\n\tgo h()\n}\n", "old words", 3, 4, 5)
	assert.Equal(t, strings.TrimSuffix(before[0], ":1")+":2", before[1])
	assert.NotEqual(t, before[0], before[2])
	after := fingerprints("package m\r\n\r\nfunc f() { /* a\r\nb */ go  g()\r\ngo g() // c\r\n\r\ngo h()\r\n}", "new words", 4, 5, 7)
	assert.Equal(t, before, after)
}
