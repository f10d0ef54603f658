// Package jsonscan finds the end of a JSON value in input that arrives in pieces.
//
// A json.Decoder cannot do that, because its first read error is final. Counting
// brackets would be shorter, but would wait forever on input such as `{oops`.
package jsonscan

import "strings"

// maxDepth is the nesting limit of encoding/json.
const maxDepth = 10000

// A Scanner finds where a JSON value ends or becomes malformed. It can stop and
// resume at any byte. The zero value is ready to scan a value.
type Scanner struct {
	pos     int // the number of bytes scanned
	space   int // how many of those are white space before the value
	state   state
	closers []byte // the closing brackets of the open arrays and objects
	inKey   bool   // the string being scanned is an object's key
	literal string // the rest of true, false or null
	hexLeft int    // the digits left in a \u escape
}

// A state says what may come next. The code relies on the order of the constants.
type state uint8

const (
	wantValue state = iota
	wantValueOrClose
	wantKey
	wantKeyOrClose
	wantColon
	wantCommaOrClose // the states up to here also allow white space

	inString
	inEscape
	inHex
	inLiteral

	afterMinus
	afterZero
	inInteger
	afterPoint
	inFraction
	afterE
	afterSign
	inExponent

	done
	malformed
)

// Reset prepares s for a new value.
func (s *Scanner) Reset() { *s = Scanner{closers: s.closers[:0]} }

// Span returns the offsets, in the data given to Scan, of the part of the value that
// has been scanned. Only white space precedes start. If the value is malformed, the
// bad byte is the last one before end.
func (s *Scanner) Span() (start, end int) { return s.space, s.pos }

// DropScanned tells s that the data of the next Scan will begin after the bytes
// that it has scanned so far.
func (s *Scanner) DropScanned() { s.space, s.pos = 0, 0 }

// Done reports whether the value is complete.
func (s *Scanner) Done() bool { return s.state == done }

// Malformed reports whether s has scanned a byte that cannot continue the value.
func (s *Scanner) Malformed() bool { return s.state == malformed }

// Scan continues until the value ends, a bad byte has been scanned, or data runs out.
// data must begin with the data of the previous call.
func (s *Scanner) Scan(data []byte) {
	for s.pos < len(data) && s.state < done {
		c := data[s.pos]
		switch {
		case s.state == inString:
			s.scanString(data)
			continue
		case s.state >= afterMinus:
			next := s.stepNumber(c)
			if next == done { // c is not part of the number
				s.state = s.afterValue()
				continue
			}
			s.state = next
		case s.state > inString:
			s.state = s.stepEscapeOrLiteral(c)
		case c != ' ' && c != '\n' && c != '\r' && c != '\t':
			s.state = s.stepStructure(c)
		case s.pos == s.space:
			s.space++
		}
		s.pos++
	}
}

// IsWholeNumber reports whether the value is a number that would be valid if it ended here.
func (s *Scanner) IsWholeNumber() bool {
	return len(s.closers) == 0 && s.state >= afterMinus && s.state < done && s.stepNumber(' ') == done
}

func (s *Scanner) afterValue() state {
	if len(s.closers) == 0 {
		return done
	}
	return wantCommaOrClose
}

func (s *Scanner) stepStructure(c byte) state {
	top := len(s.closers) - 1
	mayClose := s.state == wantValueOrClose || s.state == wantKeyOrClose || s.state == wantCommaOrClose
	switch {
	case mayClose && c == s.closers[top]:
		s.closers = s.closers[:top]
		return s.afterValue()
	case s.state == wantValue || s.state == wantValueOrClose:
		return s.beginValue(c)
	case (s.state == wantKey || s.state == wantKeyOrClose) && c == '"':
		s.inKey = true
		return inString
	case s.state == wantCommaOrClose && c == ',' && s.closers[top] == '}':
		return wantKey
	case s.state == wantCommaOrClose && c == ',', s.state == wantColon && c == ':':
		return wantValue
	}
	return malformed
}

func (s *Scanner) beginValue(c byte) state {
	switch c {
	case '{':
		return s.open('}', wantKeyOrClose)
	case '[':
		return s.open(']', wantValueOrClose)
	case '"':
		s.inKey = false
		return inString
	case '-':
		return afterMinus
	case 't':
		s.literal = "true"[1:]
	case 'f':
		s.literal = "false"[1:]
	case 'n':
		s.literal = "null"[1:]
	default:
		return afterFirstDigit(c)
	}
	return inLiteral
}

func (s *Scanner) open(closer byte, next state) state {
	if len(s.closers) == maxDepth {
		return malformed
	}
	s.closers = append(s.closers, closer)
	return next
}

// scanString scans the ordinary bytes of a string, and the byte that follows them.
func (s *Scanner) scanString(data []byte) {
	for i, c := range data[s.pos:] {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
			continue
		case c == '\\':
			s.state = inEscape
		case c < ' ':
			s.state = malformed
		case s.inKey:
			s.state = wantColon
		default:
			s.state = s.afterValue()
		}
		s.pos += i + 1
		return
	}
	s.pos = len(data)
}

// stepEscapeOrLiteral returns the state after c in an escape, true, false or null.
func (s *Scanner) stepEscapeOrLiteral(c byte) state {
	switch {
	case s.state == inEscape && c == 'u':
		s.hexLeft = 4
		return inHex
	case s.state == inEscape && strings.IndexByte(`"\/bfnrt`, c) >= 0:
		return inString
	case s.state == inHex && strings.IndexByte("0123456789abcdefABCDEF", c) >= 0:
		if s.hexLeft--; s.hexLeft == 0 {
			return inString
		}
		return inHex
	case s.state == inLiteral && c == s.literal[0]:
		if s.literal = s.literal[1:]; s.literal == "" {
			return s.afterValue()
		}
		return inLiteral
	}
	return malformed
}

// stepNumber returns the state after c in a number, or done if the number ended before c.
func (s *Scanner) stepNumber(c byte) state {
	digit := '0' <= c && c <= '9'
	switch current := s.state; {
	case current == afterMinus:
		return afterFirstDigit(c)
	case digit && current == inInteger:
		return inInteger
	case digit && (current == afterPoint || current == inFraction):
		return inFraction
	case digit && current >= afterE:
		return inExponent
	case current == afterE && (c == '+' || c == '-'):
		return afterSign
	case current == afterPoint || current == afterE || current == afterSign:
		return malformed
	case c == '.' && current <= inInteger:
		return afterPoint
	case (c == 'e' || c == 'E') && current <= inFraction:
		return afterE
	}
	return done
}

func afterFirstDigit(c byte) state {
	switch {
	case c == '0':
		return afterZero
	case '1' <= c && c <= '9':
		return inInteger
	}
	return malformed
}
