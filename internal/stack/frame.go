package stack

import (
	"strconv"
	"strings"
)

// A Frame is one call in a stack.
type Frame struct {
	// Function is the name as it was printed, without the arguments:
	// "net/http.(*conn).serve", "slices.Sort[...]", or "panic" for the built-in.
	Function string

	File string
	Line int
}

// ParseFrames returns all the calls in text, in order. A call is a line with a
// function and its arguments, followed by a line with a position that is
// indented further. The runtime and the race detector both print this form:
//
//	main.(*server).handle(0xc000012345, {0x4b2a60, 0x3})
//		/src/main.go:12 +0x1d
//
// Other lines are skipped, and so is the go statement under "created by".
func ParseFrames(text string) []Frame {
	var (
		frames         []Frame
		function       string // the function on the previous line, if it had one
		functionIndent int
	)
	for line := range strings.Lines(text) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(line)
		if function != "" && indent > functionIndent {
			if file, number, ok := parsePosition(line); ok {
				frames = append(frames, Frame{Function: function, File: file, Line: number})
			}
		}
		function, functionIndent = parseFunction(line), indent
	}
	return frames
}

// parseFunction returns the name in a line such as "main.(*T).f(0x1, {0x2, 0x3})",
// or "" if line is not a call. Arguments never contain parentheses.
func parseFunction(line string) string {
	open := strings.LastIndexByte(line, '(')
	if open < 0 || !strings.HasSuffix(line, ")") {
		return ""
	}
	return line[:open]
}

// parsePosition reads a line such as "C:/my code/main.go:12 +0x1d", and reports
// whether it is one. The file's name may contain spaces and colons, but what
// follows the line number contains no colon.
func parsePosition(text string) (file string, line int, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	if colon <= 0 {
		return "", 0, false
	}
	number, _, _ := strings.Cut(text[colon+1:], " ")
	line, err := strconv.Atoi(number)
	return text[:colon], line, err == nil
}
