package stream

import "bytes"

// readMarks is what the parsers remember about the front of the buffer, from one
// attempt to the next and across cancellations. It is why a message that arrives
// in pieces is scanned only once. Calls of different methods may be mixed, so all
// consuming goes through [Reader.take], which keeps the marks true.
type readMarks struct {
	searched  int  // so many bytes hold no delim
	delim     byte // what was searched for
	lastToken bool // a split function has said that no token follows
	atStart   bool // nothing has been consumed yet

	rejected rejectedMessage
	json     *jsonScan // made by the first ReadJSON
	stalls   int       // tokens in a row that consumed nothing

	set bool // false only if there is nothing for take to update
}

// take consumes and returns the first n buffered bytes.
func (r *Reader) take(n int) []byte {
	taken := r.buf.bytes()[:n:n]
	r.buf.start += n
	if r.marks.set && n > 0 {
		r.marks.advance(taken)
	}
	return taken
}

func (m *readMarks) advance(taken []byte) {
	m.searched = max(0, m.searched-len(taken))
	m.lastToken, m.atStart, m.stalls = false, false, 0
	if m.rejected.reason != 0 {
		m.rejected.consumed(taken)
	}
	if m.json != nil {
		m.json.reset()
	}
	m.set = m.searched > 0 || m.rejected.reason != 0
}

// index is [bytes.IndexByte] on the buffered bytes, less those already searched.
func (m *readMarks) index(data []byte, delim byte) int {
	if m.delim != delim {
		m.delim, m.searched = delim, 0
	}
	if i := bytes.IndexByte(data[m.searched:], delim); i >= 0 {
		return m.searched + i
	}
	m.searched, m.set = len(data), true
	return -1
}
