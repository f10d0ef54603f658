package testutil

// This file is the explorer's half of its agreement with "belay test", whose
// half is in cmd/belay/internal/cancelcover.

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
)

// coverageVariable names the directory in which "belay test" collects coverage.
const coverageVariable = "BELAY_COVERDIR"

// commandVariable holds the words, one to a line, that start "belay" the way the
// user did, such as "go tool belay".
const commandVariable = "BELAY_COMMAND"

// Rewritten code passes a markKey to Value at each await point, from functions
// whose names contain markFunction. The type has no name, so it needs no import.
type markKey = struct{ BelaySite string }

const markFunction = "._belayMark"

func (f *frame) marks() bool { return strings.Contains(f.function, markFunction) }

// A coverage collects the await points that met a canceled context. Outside
// "belay test" it is nil, and does nothing.
type coverage struct {
	dir string

	mu      sync.Mutex
	records map[string]bool
}

// newCoverage reads the environment while a test runs. That way go test knows
// that the result depends on it, and takes none from its cache.
func newCoverage() *coverage {
	dir := os.Getenv(coverageVariable)
	if dir == "" {
		return nil
	}
	return &coverage{dir: dir, records: map[string]bool{}}
}

// add records a point by its mark, or else by the calls that led to it.
func (c *coverage) add(calls stack, mark string) {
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
		c.records[fmt.Sprintf("call %s:%d\n", f.file, f.line)] = true
	}
}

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
