package stream

import "strings"

// maxJSONDepth is the nesting limit of encoding/json.
const maxJSONDepth = 10000

// A jsonScan finds where a JSON value ends or goes wrong, and can stop and resume
// at any byte. A json.Decoder cannot: its first read error is final. Counting
// brackets would be shorter, but would wait forever on input such as `{oops`.
type jsonScan struct {
	pos     int // so many bytes have been scanned
	space   int // of which so many precede the value
	state   jsonState
	closers []byte // of the open arrays and objects
	inKey   bool   // the string being scanned is an object's key
	literal string // the rest of true, false or null
	hex     int    // the digits left in a \u escape
}

// A jsonState says what may come next.
type jsonState uint8

const (
	jsonValue jsonState = iota
	jsonValueOrClose
	jsonKey
	jsonKeyOrClose
	jsonColon
	jsonCommaOrClose // up to here, white space too

	jsonString
	jsonEscape
	jsonHex
	jsonLiteral

	jsonAfterMinus
	jsonAfterZero
	jsonInteger
	jsonAfterPoint
	jsonFraction
	jsonAfterE
	jsonAfterSign
	jsonExponent

	jsonDone
	jsonBad
)

func (s *jsonScan) reset() { *s = jsonScan{closers: s.closers[:0]} }

// advance scans data, which extends what it was given before, until the value
// ends, a bad byte has been passed, or data runs out.
func (s *jsonScan) advance(data []byte) {
	for s.pos < len(data) && s.state < jsonDone {
		c := data[s.pos]
		switch {
		case s.state == jsonString:
			s.scanString(data)
			continue
		case s.state >= jsonAfterMinus:
			next := s.inNumber(c)
			if next == jsonDone { // c is not part of the number
				s.state = s.afterValue()
				continue
			}
			s.state = next
		case s.state > jsonString:
			s.state = s.inWord(c)
		case c != ' ' && c != '\n' && c != '\r' && c != '\t':
			s.state = s.inStructure(c)
		case s.pos == s.space:
			s.space++
		}
		s.pos++
	}
}

// isWholeNumber tells whether the value is a number that may end here.
func (s *jsonScan) isWholeNumber() bool {
	return len(s.closers) == 0 && s.state >= jsonAfterMinus && s.state < jsonDone && s.inNumber(' ') == jsonDone
}

func (s *jsonScan) afterValue() jsonState {
	if len(s.closers) == 0 {
		return jsonDone
	}
	return jsonCommaOrClose
}

func (s *jsonScan) inStructure(c byte) jsonState {
	top := len(s.closers) - 1
	mayClose := s.state == jsonValueOrClose || s.state == jsonKeyOrClose || s.state == jsonCommaOrClose
	switch {
	case mayClose && c == s.closers[top]:
		s.closers = s.closers[:top]
		return s.afterValue()
	case s.state == jsonValue || s.state == jsonValueOrClose:
		return s.beginValue(c)
	case (s.state == jsonKey || s.state == jsonKeyOrClose) && c == '"':
		s.inKey = true
		return jsonString
	case s.state == jsonCommaOrClose && c == ',' && s.closers[top] == '}':
		return jsonKey
	case s.state == jsonCommaOrClose && c == ',', s.state == jsonColon && c == ':':
		return jsonValue
	}
	return jsonBad
}

func (s *jsonScan) beginValue(c byte) jsonState {
	switch c {
	case '{':
		return s.open('}', jsonKeyOrClose)
	case '[':
		return s.open(']', jsonValueOrClose)
	case '"':
		s.inKey = false
		return jsonString
	case '-':
		return jsonAfterMinus
	case 't':
		s.literal = "true"[1:]
	case 'f':
		s.literal = "false"[1:]
	case 'n':
		s.literal = "null"[1:]
	default:
		return firstJSONDigit(c)
	}
	return jsonLiteral
}

func (s *jsonScan) open(closer byte, next jsonState) jsonState {
	if len(s.closers) == maxJSONDepth {
		return jsonBad
	}
	s.closers = append(s.closers, closer)
	return next
}

// scanString passes the plain bytes of a string, and the one that follows them.
func (s *jsonScan) scanString(data []byte) {
	for i, c := range data[s.pos:] {
		switch {
		case c >= ' ' && c != '"' && c != '\\':
			continue
		case c == '\\':
			s.state = jsonEscape
		case c < ' ':
			s.state = jsonBad
		case s.inKey:
			s.state = jsonColon
		default:
			s.state = s.afterValue()
		}
		s.pos += i + 1
		return
	}
	s.pos = len(data)
}

// inWord scans an escape or a literal.
func (s *jsonScan) inWord(c byte) jsonState {
	switch {
	case s.state == jsonEscape && c == 'u':
		s.hex = 4
		return jsonHex
	case s.state == jsonEscape && strings.IndexByte(`"\/bfnrt`, c) >= 0:
		return jsonString
	case s.state == jsonHex && strings.IndexByte("0123456789abcdefABCDEF", c) >= 0:
		if s.hex--; s.hex == 0 {
			return jsonString
		}
		return jsonHex
	case s.state == jsonLiteral && c == s.literal[0]:
		if s.literal = s.literal[1:]; s.literal == "" {
			return s.afterValue()
		}
		return jsonLiteral
	}
	return jsonBad
}

// inNumber returns jsonDone if the number ended before c.
func (s *jsonScan) inNumber(c byte) jsonState {
	digit := '0' <= c && c <= '9'
	switch state := s.state; {
	case state == jsonAfterMinus:
		return firstJSONDigit(c)
	case digit && state == jsonInteger:
		return jsonInteger
	case digit && (state == jsonAfterPoint || state == jsonFraction):
		return jsonFraction
	case digit && state >= jsonAfterE:
		return jsonExponent
	case state == jsonAfterE && (c == '+' || c == '-'):
		return jsonAfterSign
	case state == jsonAfterPoint || state == jsonAfterE || state == jsonAfterSign:
		return jsonBad
	case c == '.' && state <= jsonInteger:
		return jsonAfterPoint
	case (c == 'e' || c == 'E') && state <= jsonFraction:
		return jsonAfterE
	}
	return jsonDone
}

func firstJSONDigit(c byte) jsonState {
	switch {
	case c == '0':
		return jsonAfterZero
	case '1' <= c && c <= '9':
		return jsonInteger
	}
	return jsonBad
}
