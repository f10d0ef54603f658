package auditor

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// Programs read this shape, so it may only grow.
func TestJSONKeepsItsShape(t *testing.T) {
	enter(t, nil)
	assert.Equal(t, result{report.ExitClean, "[]\n", ""}, audit(t, "-json"))

	write(t, files{"a.go": oneCall})
	got := audit(t, "-json")
	assert.Equal(t, report.ExitFindings, got.status)
	assert.JSONEq(t, `[{
		"rule": "sloppy", "message": "too sloppy",
		"file": "a.go", "line": 3, "column": 12, "endLine": 3, "endColumn": 20,
		"related": [{"message": "declared here", "file": "helpers.go", "line": 3, "column": 6, "endLine": 3, "endColumn": 6}],
		"fix": {"message": "Call neat", "edits": [{"file": "a.go", "start": 22, "end": 28, "text": "neat"}]}
	}]`, got.stdout)
}

func TestSARIFEscapesNamesAndCountsUTF16(t *testing.T) {
	enter(t, files{"a b#.go": "package m\n\nfunc f() { /*é😀*/ sloppy() }\n"})
	got := audit(t, "-sarif")
	assert.Equal(t, report.ExitFindings, got.status)

	cwd, err := os.Getwd()
	require.NoError(t, err)
	root := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(cwd), "/") + "/"}
	assert.Contains(t, root.String(), "/my%20caf%C3%A9/")
	assert.JSONEq(t, `{
		"$schema": "https://json.schemastore.org/sarif-2.1.0.json",
		"version": "2.1.0",
		"runs": [{
			"tool": {"driver": {
				"name": "belay", "version": "v1.2.3", "informationUri": "https://github.com/belay/belay",
				"rules": [{
					"id": "sloppy",
					"shortDescription": {"text": "report a call of a sloppy function"},
					"fullDescription": {"text": "report a call of a sloppy function\n\nCall neat."},
					"help": {"text": "report a call of\na sloppy function\n\nCall neat."}
				}]
			}},
			"originalUriBaseIds": {"%SRCROOT%": {"uri": "`+root.String()+`"}},
			"columnKind": "utf16CodeUnits",
			"results": [{
				"ruleId": "sloppy", "ruleIndex": 0, "level": "warning", "message": {"text": "too sloppy"},
				"locations": [{"physicalLocation": {
					"artifactLocation": {"uri": "a%20b%23.go", "uriBaseId": "%SRCROOT%"},
					"region": {"startLine": 3, "startColumn": 20, "endLine": 3, "endColumn": 28}
				}}],
				"relatedLocations": [{"id": 1, "message": {"text": "declared here"}, "physicalLocation": {
					"artifactLocation": {"uri": "helpers.go", "uriBaseId": "%SRCROOT%"},
					"region": {"startLine": 3, "startColumn": 6}
				}}],
				"codeFlows": [{"threadFlows": [{"locations": [{"location": {"message": {"text": "declared here"}, "physicalLocation": {
					"artifactLocation": {"uri": "helpers.go", "uriBaseId": "%SRCROOT%"},
					"region": {"startLine": 3, "startColumn": 6}
				}}}]}]}],
				"partialFingerprints": {"primaryLocationLineHash": "09bdb7a941521163:1"}
			}]
		}]
	}`, got.stdout)
}

func TestCleanSARIFHasAnEmptyListOfResults(t *testing.T) {
	enter(t, nil)
	got := audit(t, "-sarif")
	assert.Equal(t, report.ExitClean, got.status)
	var log struct {
		Runs []struct{ Results []json.RawMessage }
	}
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &log))
	assert.Equal(t, []json.RawMessage{}, log.Runs[0].Results, "null would mean that the tool failed")
}
