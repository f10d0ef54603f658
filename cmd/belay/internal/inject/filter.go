package inject

import (
	"fmt"
	"regexp"
	"strings"
)

// A testFilter is the value of -run. Package testing reads that as alternatives
// separated by "|", each with one pattern for each level of subtests, separated by "/".
type testFilter []alternative

type alternative struct {
	top      *regexp.Regexp
	subtests string // from the first slash on
}

func parseFilter(run string) (filter testFilter, err error) {
	for _, text := range splitOutsideBrackets(run, '|') {
		top := splitOutsideBrackets(text, '/')[0]
		re, err := regexp.Compile(top)
		if err != nil {
			return nil, fmt.Errorf("-run: %w", err)
		}
		filter = append(filter, alternative{re, text[len(top):]})
	}
	return filter, nil
}

// pattern returns a value for -run that selects what f does within the named
// top-level test, and nothing else. It returns "" if f does not select that test.
func (f testFilter) pattern(test string) string {
	var patterns []string
	for _, a := range f {
		if a.top.MatchString(test) {
			patterns = append(patterns, "^"+test+"$"+a.subtests)
		}
	}
	return strings.Join(patterns, "|")
}

// splitOutsideBrackets splits a regular expression at each sep that is not
// escaped, and not inside parentheses or a character class.
func splitOutsideBrackets(s string, sep byte) (parts []string) {
	start, parens, inClass := 0, 0, false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case inClass:
		case c == '(':
			parens++
		case c == ')':
			parens--
		case c == sep && parens == 0:
			parts, start = append(parts, s[start:i]), i+1
		}
	}
	return append(parts, s[start:])
}
