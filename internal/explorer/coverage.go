package explorer

// This file is the explorer's half of its agreement with "belay test" in
// cmd/belay. The two may come from different releases, so the variables, markKey,
// the names of marker functions and the format of the records must not change.

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/explorer/callsite"
)

// coverageVariable names the directory in which "belay test" collects coverage.
const coverageVariable = "BELAY_COVERDIR"

// commandVariable holds the command with which the user started belay, such as
// "go tool belay", with one word on each line.
const commandVariable = "BELAY_COMMAND"

// Rewritten code passes a markKey to Value at each await point, from a function
// that [callsite.Frame.IsMarker] recognizes. The type is unnamed, so that code
// needs no import to use it.
type markKey = struct{ BelaySite string }

// A coverage collects the await points at which a run was canceled, or which it
// reached afterward. Outside "belay test" it is nil, and its methods do nothing.
type coverage struct {
	dir string

	mu      sync.Mutex
	records map[string]bool // guarded by mu
}

// newCoverage must be called while a test runs. Then go test sees that the test
// reads coverageVariable, and does not use a cached result.
func newCoverage() *coverage {
	dir := os.Getenv(coverageVariable)
	if dir == "" {
		return nil
	}
	return &coverage{dir: dir, records: map[string]bool{}}
}

// add records an await point by its mark, or if it has none, by the calls that
// led to it.
func (c *coverage) add(calls callsite.Stack, mark string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if mark != "" {
		c.records["mark "+mark+"\n"] = true
		return
	}
	for _, f := range calls {
		c.records[fmt.Sprintf("call %s:%d\n", f.File, f.Line)] = true
	}
}

// save writes the records to a new file in c.dir.
func (c *coverage) save() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	file, err := os.CreateTemp(c.dir, "")
	if err != nil {
		return err
	}
	_, err = file.WriteString(strings.Join(slices.Collect(maps.Keys(c.records)), ""))
	return errors.Join(err, file.Close())
}
