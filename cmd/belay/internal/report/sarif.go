package report

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Tool describes the command that made a set of findings.
type Tool struct {
	Name    string // GitHub keeps the alerts of each name apart
	Version string
	Rules   []Rule // must include the rule of every finding
}

// A Rule describes one kind of finding.
type Rule struct {
	Name        string
	Summary     string // one line
	Description string // paragraphs of plain text, with any code indented
}

const (
	// sarifRoot is the name of the current directory in a SARIF log.
	sarifRoot = "%SRCROOT%"

	// fingerprintKey is the only key of partialFingerprints that GitHub reads.
	fingerprintKey = "primaryLocationLineHash"

	// maxDescription is GitHub's limit on a fullDescription, in characters.
	maxDescription = 1024
)

// WriteSARIF prints found as a SARIF 2.1.0 log, with the properties that
// GitHub's code scanning requires. It reads the files of the findings.
func WriteSARIF(w io.Writer, tool Tool, found []Finding) error {
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	run := sarifRun{
		Bases:      map[string]sarifFile{sarifRoot: {URI: strings.TrimSuffix(fileURI(cwd).URI, "/") + "/"}},
		ColumnKind: "utf16CodeUnits",
		Results:    []sarifResult{},
	}
	driver := &run.Tool.Driver
	*driver = sarifDriver{Name: tool.Name, Version: tool.Version, URI: "https://github.com/belay/belay"}
	for _, r := range tool.Rules {
		driver.Rules = append(driver.Rules, sarifRule{r.Name, sarifText{r.Summary}, sarifText{r.introduction()}, sarifText{r.Description}})
	}
	src := make(sources)
	repeats := make(map[string]int)
	for i, fingerprint := range src.fingerprints(found) {
		hash := fingerprint.Hash()
		repeats[hash]++
		result := src.result(found[i])
		result.RuleIndex = slices.IndexFunc(tool.Rules, func(r Rule) bool { return r.Name == result.RuleID })
		result.Fingerprints = map[string]string{fingerprintKey: fmt.Sprintf("%s:%d", hash, repeats[hash])}
		run.Results = append(run.Results, result)
	}
	return writeIndented(w, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

// introduction returns the paragraphs of r's description that come before its
// first example, shortened to maxDescription if necessary.
func (r Rule) introduction() string {
	var paragraphs []string
	for p := range strings.SplitSeq(r.Description, "\n\n") {
		code, words := strings.HasPrefix(p, "\t"), strings.Fields(p)
		if label := len(words) == 1 && strings.HasSuffix(words[0], ":"); code || label { // such as "Wrong:"
			break
		}
		paragraphs = append(paragraphs, strings.Join(words, " "))
	}
	text := []rune(strings.Join(paragraphs, "\n\n"))
	if len(text) > maxDescription {
		text = append(text[:maxDescription-1], '…')
	}
	return string(text)
}

func (s sources) result(f Finding) sarifResult {
	result := sarifResult{
		RuleID:    f.Rule,
		Level:     "warning",
		Message:   sarifText{f.Message},
		Locations: []sarifLocation{s.location(f.Remark)},
	}
	if f.Replay != "" {
		result.Message.Text += "\n\nReplay: " + f.Replay
	}
	if steps := s.steps(f.Related); len(steps) > 0 {
		result.CodeFlows = []sarifCodeFlow{{[]sarifThreadFlow{{steps}}}}
		for i, step := range steps {
			step.Location.ID = i + 1
			result.Related = append(result.Related, step.Location)
		}
	}
	if frames := s.steps(f.Stack); len(frames) > 0 {
		result.Stacks = []sarifStack{{frames}}
	}
	return result
}

func (s sources) steps(remarks []Remark) []sarifStep {
	var steps []sarifStep
	for _, r := range remarks {
		loc := s.location(r)
		loc.Message = sarifText{r.Message}
		steps = append(steps, sarifStep{loc})
	}
	return steps
}

func (s sources) location(r Remark) sarifLocation {
	var loc sarifLocation
	loc.Physical.File = fileURI(r.File)
	src, region := s.get(r.File), &loc.Physical.Region
	region.StartLine, region.StartColumn = r.Line, src.utf16Column(r.Line, r.Column)
	if r.EndLine != r.Line || r.EndColumn != r.Column {
		region.EndLine, region.EndColumn = r.EndLine, src.utf16Column(r.EndLine, r.EndColumn)
	}
	return loc
}

func fileURI(file string) sarifFile {
	path := filepath.ToSlash(file)
	if filepath.IsAbs(file) {
		return sarifFile{URI: (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")}).String()}
	}
	return sarifFile{URI: (&url.URL{Path: path}).String(), Base: sarifRoot}
}
