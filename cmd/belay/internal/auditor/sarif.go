package auditor

import (
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/tools/go/analysis"
)

// The part of SARIF 2.1.0 that an audit needs.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Bases      map[string]sarifFile `json:"originalUriBaseIds"`
		ColumnKind string               `json:"columnKind"`
		Results    []sarifResult        `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		URI     string      `json:"informationUri"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Help  sarifText `json:"help"`
	}
	sarifResult struct {
		RuleID    string          `json:"ruleId"`
		RuleIndex int             `json:"ruleIndex"`
		Level     string          `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			File   sarifFile   `json:"artifactLocation"`
			Region sarifRegion `json:"region"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifFile struct {
		URI  string `json:"uri"`
		Base string `json:"uriBaseId,omitempty"`
	}
	sarifRegion struct {
		StartLine   int `json:"startLine"`
		StartColumn int `json:"startColumn"`
		EndLine     int `json:"endLine,omitempty"`
		EndColumn   int `json:"endColumn,omitempty"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
)

// sarifRoot stands for the current directory.
const sarifRoot = "%SRCROOT%"

func writeSARIF(w io.Writer, version string, rules []*analysis.Analyzer, found []finding) error {
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	run := sarifRun{
		Bases:      map[string]sarifFile{sarifRoot: {URI: strings.TrimSuffix(locate(cwd).URI, "/") + "/"}},
		ColumnKind: "utf16CodeUnits",
		Results:    []sarifResult{},
	}
	driver := &run.Tool.Driver
	*driver = sarifDriver{Name: "belay", Version: version, URI: "https://github.com/belay/belay"}
	for _, a := range rules {
		driver.Rules = append(driver.Rules, sarifRule{a.Name, sarifText{summary(a)}, sarifText{a.Doc}})
	}
	src := make(sources)
	for _, f := range found {
		result := sarifResult{
			RuleID:    f.Rule,
			RuleIndex: slices.IndexFunc(rules, func(a *analysis.Analyzer) bool { return a.Name == f.Rule }),
			Level:     "warning",
			Message:   sarifText{f.Message},
			Locations: []sarifLocation{src.location(f.remark)},
		}
		for i, r := range f.Related {
			loc := src.location(r)
			loc.ID, loc.Message = i+1, sarifText{r.Message}
			result.Related = append(result.Related, loc)
		}
		run.Results = append(run.Results, result)
	}
	return encode(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func locate(file string) sarifFile {
	path := filepath.ToSlash(file)
	if filepath.IsAbs(file) {
		return sarifFile{URI: (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}).String()}
	}
	return sarifFile{URI: (&url.URL{Path: path}).String(), Base: sarifRoot}
}

// sources holds the lines of the files read so far.
type sources map[string][]string

func (s sources) location(r remark) sarifLocation {
	var loc sarifLocation
	loc.Physical.File = locate(r.File)
	region := &loc.Physical.Region
	region.StartLine, region.StartColumn = r.Line, s.column(r.File, r.Line, r.Column)
	if r.EndLine != r.Line || r.EndColumn != r.Column {
		region.EndLine, region.EndColumn = r.EndLine, s.column(r.File, r.EndLine, r.EndColumn)
	}
	return loc
}

// column converts a column from bytes to UTF-16 code units. It leaves alone one
// that a line directive has put where there is no source.
func (s sources) column(file string, line, column int) int {
	lines, ok := s[file]
	if !ok {
		data, _ := os.ReadFile(file)
		lines = strings.Split(string(data), "\n")
		s[file] = lines
	}
	if line < 1 || line > len(lines) || column-1 > len(lines[line-1]) {
		return column
	}
	return len(utf16.Encode([]rune(lines[line-1][:column-1]))) + 1
}
