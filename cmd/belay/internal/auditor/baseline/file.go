package baseline

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/cmd/belay/internal/report"
)

// version is the version of the format that this package writes. Users keep
// these files, so every later release must read every earlier version.
const version = 1

// An entry is one element of a file's list of findings.
type entry struct {
	report.Fingerprint
	Count int `json:"count"`
}

// Parse decodes the contents of a baseline file. It accepts a byte order mark,
// any white space, and entries that are out of order or repeated, as an editor
// or a merge may leave them.
func Parse(data []byte) (*Baseline, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))

	// The version comes first, since another version may have other fields.
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, damaged(data, err)
	}
	if header.Version > version {
		return nil, fmt.Errorf("it has format version %d, and this belay reads only up to %d; upgrade belay", header.Version, version)
	}

	var file struct {
		Version  int
		Findings []entry
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields() // Encode would lose them
	if err := dec.Decode(&file); err != nil {
		return nil, damaged(data, err)
	}
	if file.Version < 1 || file.Findings == nil {
		return nil, damaged(data, errors.New(`it needs a "version" and a list of "findings"`))
	}
	b := New()
	b.crlf = bytes.Contains(data, []byte("\r\n"))
	for i, e := range file.Findings {
		if e.File == "" || e.Rule == "" || e.Count < 1 {
			return nil, damaged(data, fmt.Errorf(`finding %d needs a "file", a "rule" and a "count" of at least 1`, i+1))
		}
		b.counts[e.Fingerprint] += e.Count
	}
	return b, nil
}

// damaged returns the error for data that is not a valid baseline.
func damaged(data []byte, cause error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](cause); ok {
		before := data[:min(int(syntax.Offset), len(data))]
		cause = fmt.Errorf("line %d: %w", 1+bytes.Count(before, []byte("\n")), cause)
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](cause); ok {
		cause = fmt.Errorf("unexpected JSON %s", wrong.Value) // its own text is about Go types
	}
	return fmt.Errorf("it is damaged, or is not a baseline: %w\nRepair it, or delete it and write it again with -write-baseline", cause)
}

// Encode returns the contents of b's file: JSON with one sorted line for each
// entry, so that a diff shows just the findings that were added or removed.
func (b *Baseline) Encode() ([]byte, error) {
	var lines []string
	for _, p := range slices.SortedFunc(maps.Keys(b.counts), compare) {
		var line strings.Builder
		enc := json.NewEncoder(&line)
		enc.SetEscapeHTML(false) // keep <- and && readable
		if err := enc.Encode(entry{p, b.counts[p]}); err != nil {
			return nil, err
		}
		lines = append(lines, "\n    "+strings.TrimSpace(line.String()))
	}
	text := fmt.Sprintf("{\n  \"version\": %d,\n  \"findings\": [%s\n  ]\n}\n", version, strings.Join(lines, ","))
	if b.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return []byte(text), nil
}

func compare(a, b report.Fingerprint) int {
	return cmp.Or(
		strings.Compare(a.Module, b.Module),
		strings.Compare(a.File, b.File),
		strings.Compare(a.Function, b.Function),
		strings.Compare(a.Rule, b.Rule),
		strings.Compare(a.Code, b.Code),
	)
}
