package stream

import (
	"bytes"
	"io"

	"github.com/belay/belay/stream/internal/jsonscan"
)

// A rejection says why the message at the front of a Reader's buffer was refused.
// The values are bits, so that a method can name the set that it skips.
type rejection uint8

const (
	longLine rejection = 1 << iota
	longFrame
	longDelimited // by ReadUntil
	longJSON
	malformedJSON

	// The methods that return bytes as they come give access to a rejected message.
	skipNothing rejection = 0

	// Input that is not JSON may be valid in another format, so only ReadJSON skips it.
	skipTooLong = longLine | longFrame | longDelimited | longJSON
	skipAll     = skipTooLong | malformedJSON

	// ReadLine is the documented way past a rejected JSON value. If it skipped that
	// value first, it would return the next good line to a caller who drops it.
	skipBeforeLine = skipTooLong &^ longJSON
)

// A rejectedMessage finds the end of a message that a method has refused, without
// storing the message. The zero value means that there is none.
type rejectedMessage struct {
	reason   rejection
	skipping bool // a call has begun to skip it, so every method must finish that

	delim     byte              // for all but longFrame and longJSON: the message's last byte
	remaining int64             // for longFrame: the bytes not yet consumed
	json      *jsonscan.Scanner // for longJSON
	lastByte  byte              // for longJSON: the last byte that was skipped
}

// reject records that the message at the front of the buffer was refused.
func (r *Reader) reject(m rejectedMessage) { r.state.rejected, r.state.active = m, true }

// rejectTooLong is like reject, and returns the error for the caller.
func (r *Reader) rejectTooLong(m rejectedMessage) error {
	r.reject(m)
	return r.opts.tooLong()
}

// skipRejected drops the buffered part of the rejected message, and reports
// whether that was all of it.
func (r *Reader) skipRejected() bool {
	m := r.state.rejected
	n, found := m.findEnd(r.buf.Bytes())
	r.take(n)
	if found || r.err == io.EOF && m.mayEndAtEOF() && !r.opts.requireNewline {
		r.state.rejected = rejectedMessage{}
		return true
	}
	m.skipping = true
	r.reject(m)
	return false
}

// findEnd advances m over data. It returns how many bytes of data belong to the
// message, and whether the message ends there.
func (m *rejectedMessage) findEnd(data []byte) (n int, found bool) {
	switch m.reason {
	case longFrame:
		n = int(min(m.remaining, int64(len(data))))
		m.remaining -= int64(n)
		return n, m.remaining == 0
	case longJSON:
		return m.findEndOfJSON(data)
	}
	if i := bytes.IndexByte(data, m.delim); i >= 0 {
		return i + 1, true
	}
	return len(data), false
}

// findEndOfJSON follows the syntax, since a value may span lines or share one. If
// the value turns out to be malformed, it ends with the current line.
func (m *rejectedMessage) findEndOfJSON(data []byte) (n int, found bool) {
	m.json.DropScanned()
	m.json.Scan(data)
	_, n = m.json.Span()
	malformed := m.json.Malformed()
	if malformed {
		n-- // the bad byte
	}
	if n > 0 {
		m.lastByte = data[n-1]
	}
	switch {
	case !malformed:
		return n, m.json.Done()
	case m.lastByte == '\n': // the value was cut short, and the bad byte starts the next one
		return n, true
	}
	m.reason, m.delim = malformedJSON, '\n'
	rest, found := m.findEnd(data[n:])
	return n + rest, found
}

// mayEndAtEOF reports whether the end of the source can complete the message, as
// it does a last line without LF.
func (m *rejectedMessage) mayEndAtEOF() bool {
	return m.reason&(longLine|malformedJSON) != 0 || m.reason == longJSON && m.json.IsWholeNumber()
}

// consumed updates m after a method has consumed bytes without skipping them.
func (m *rejectedMessage) consumed(data []byte) {
	// Where a line or a frame ends does not depend on where reading resumes. In
	// any other message, the caller may have moved to a place where a smaller one
	// starts, such as the first element of a JSON array.
	if m.reason&(longLine|longFrame) != 0 {
		if _, found := m.findEnd(data); !found {
			return
		}
	}
	*m = rejectedMessage{}
}
