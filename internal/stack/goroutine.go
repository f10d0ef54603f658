// Package stack reads goroutine dumps: the text that [runtime.Stack] returns,
// and that a Go program prints when it crashes.
//
// The format is that of goroutineheader and traceback2 in the runtime's
// traceback.go. Lines that are not in that format are skipped, so a dump may be
// mixed with other output, and no input is an error.
package stack

import (
	"math"
	"runtime"
	"strconv"
	"strings"
)

// A Goroutine is one entry in a dump.
//
// Its strings, and those of its frames, share memory with the whole dump. Use
// [strings.Clone] on any that are kept for long.
type Goroutine struct {
	ID     int
	Bubble int // the ID of its synctest bubble, or 0 if it is in none

	// State is what the goroutine is doing or waiting for, in the runtime's
	// words: "running", "chan receive", "select (no cases)". It does not include
	// the notes "(durable)", "(leaked)" and "(scan)".
	State string

	Durable bool // it is blocked in a bubble, and nothing outside can wake it
	Leaked  bool // the garbage collector found that nothing can wake it

	// Trace is the text of the entry, from its "goroutine 7 [running]:" line to
	// the end of its last frame, without a final newline.
	Trace string
}

// Current returns the calling goroutine, with an empty Trace. It does not stop
// other goroutines.
func Current() Goroutine {
	var buf [128]byte // enough for all of the header that precedes the labels
	header, _, _ := strings.Cut(string(buf[:runtime.Stack(buf[:], false)]), "\n")
	g, _ := parseHeader(header)
	return g
}

// All returns the goroutines of this process, the calling one first. It stops
// the world, for a time that grows with their number.
func All() []Goroutine { return Parse(Dump(math.MaxInt)) }

// Dump returns at most limit bytes of the dump of all goroutines of this
// process. Like [All], it stops the world.
func Dump(limit int) string {
	size := 16<<10 + min(runtime.NumGoroutine(), 1<<20)<<10
	for {
		buf := make([]byte, min(size, limit))
		if n := runtime.Stack(buf, true); n < len(buf) || len(buf) == limit {
			return string(buf[:n])
		}
		size *= 2
	}
}

// Parse returns the goroutines in dump, in the order in which they appear. It
// reads only their header lines; [Goroutine.Calls] reads the frames.
//
// An entry begins with a header that is not indented. So a stack that is quoted
// in a panic's message or in a test's log, both of which are indented, is not an
// entry. Use [ParseFrames] to read those.
func Parse(dump string) []Goroutine {
	var (
		all     []Goroutine
		inEntry bool // the last element of all may have more lines
		start   int  // the offset of that element's header
		offset  int  // the offset of line
	)
	for line := range strings.Lines(dump) {
		text := strings.TrimRight(line, "\r\n")
		if g, ok := parseHeader(text); ok && strings.HasSuffix(text, ":") {
			g.Trace = text
			all, inEntry, start = append(all, g), true, offset
		} else if text == "" {
			inEntry = false
		} else if inEntry && text[0] == '\t' {
			// A frame ends with an indented line. What follows the last frame, such
			// as "exit status 2", is not part of the entry.
			all[len(all)-1].Trace = dump[start : offset+len(text)]
		}
		offset += len(line)
	}
	return all
}

// parseHeader reads the first line of an entry, which may be cut off among its
// labels, and reports whether line is one. Go 1.26 prints labels inside the
// brackets, and Go 1.27 after them:
//
//	goroutine 7 [select (durable), 2 minutes, synctest bubble 1 labels:{"k": "v"}]:
//	goroutine 7 gp=0xc000002380 m=nil [select, locked to thread] {k: v}:
func parseHeader(line string) (g Goroutine, ok bool) {
	rest, ok := strings.CutPrefix(line, "goroutine ")
	if !ok {
		return Goroutine{}, false
	}
	numbers, status, ok := strings.Cut(rest, " [")
	id, _, _ := strings.Cut(numbers, " ")
	var err error
	if g.ID, err = strconv.Atoi(id); !ok || err != nil {
		return Goroutine{}, false
	}

	// Labels can hold any text, so they are removed first.
	status, _, _ = strings.Cut(status, "]")
	status, _, _ = strings.Cut(status, " labels:")
	if _, bubble, ok := strings.Cut(status, ", synctest bubble "); ok {
		bubble, _, _ = strings.Cut(bubble, ",")
		g.Bubble, _ = strconv.Atoi(bubble)
	}

	// For some states "(durable)" is part of the name, and so comes first.
	g.State, _, _ = strings.Cut(status, ",")
	g.Durable = strings.Contains(g.State, " (durable)")
	g.Leaked = strings.Contains(g.State, " (leaked)")
	for _, note := range []string{" (durable)", " (leaked)", " (scan)"} {
		g.State, _, _ = strings.Cut(g.State, note)
	}
	return g, true
}

// Calls returns g's stack, the innermost call first. The runtime leaves out the
// middle of a stack that is more than 100 calls deep.
func (g Goroutine) Calls() []Frame {
	calls, _ := g.split()
	return ParseFrames(calls)
}

// Creator returns the go statement that started g, and reports whether the dump
// shows one. It shows none for the main goroutine.
func (g Goroutine) Creator() (Frame, bool) {
	_, creator := g.split()
	function, rest, _ := strings.Cut(creator, "\n")
	function, _, _ = strings.Cut(strings.TrimSpace(function), " in goroutine ")
	position, _, _ := strings.Cut(rest, "\n")
	file, line, ok := parsePosition(strings.TrimSpace(position))
	if !ok {
		return Frame{}, false
	}
	return Frame{Function: function, File: file, Line: line}, true
}

// Parent returns the ID of the goroutine that started g, or 0 if the dump does
// not show it.
func (g Goroutine) Parent() int {
	_, creator := g.split()
	function, _, _ := strings.Cut(creator, "\n")
	_, parent, _ := strings.Cut(strings.TrimSpace(function), " in goroutine ")
	id, _ := strconv.Atoi(parent)
	return id
}

// split returns the text of g's calls, and the text that follows "created by".
// It drops the stacks of g's ancestors, which GODEBUG=tracebackancestors adds.
func (g Goroutine) split() (calls, creator string) {
	own, _, _ := strings.Cut(g.Trace, "\n[originating from goroutine ")
	calls, creator, _ = strings.Cut(own, "\ncreated by ")
	return calls, creator
}
