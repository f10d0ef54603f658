package stream

import (
	"bytes"

	"github.com/belay/belay/stream/internal/jsonscan"
)

// A parseState is what the parsers remember about the front of the buffer between
// attempts, including canceled ones. Because of it, a message that arrives in pieces
// is scanned only once. Calls of different methods may be mixed, so bytes must be
// consumed through [Reader.take], which keeps the state up to date.
type parseState struct {
	searched        int  // this many bytes are known not to contain delim
	delim           byte // the byte that was last searched for
	afterFinalToken bool // a split function has returned bufio.ErrFinalToken
	atStart         bool // nothing has been consumed yet

	rejected rejectedMessage
	json     *jsonscan.Scanner // made by the first ReadJSON
	stalls   int               // tokens in a row that consumed nothing

	active bool // if false, take has nothing to update
}

// take consumes and returns the first n buffered bytes.
func (r *Reader) take(n int) []byte {
	taken := r.buf.Bytes()[:n:n]
	r.buf.Discard(n)
	if r.state.active && n > 0 {
		r.state.advance(taken)
	}
	return taken
}

func (s *parseState) advance(taken []byte) {
	s.searched = max(0, s.searched-len(taken))
	s.afterFinalToken, s.atStart, s.stalls = false, false, 0
	if s.rejected.reason != 0 {
		s.rejected.consumed(taken)
	}
	if s.json != nil {
		s.json.Reset()
	}
	s.active = s.searched > 0 || s.rejected.reason != 0
}

// index is like [bytes.IndexByte] on the buffered bytes, but does not search the same
// bytes twice.
func (s *parseState) index(data []byte, delim byte) int {
	if s.delim != delim {
		s.delim, s.searched = delim, 0
	}
	if i := bytes.IndexByte(data[s.searched:], delim); i >= 0 {
		return s.searched + i
	}
	s.searched, s.active = len(data), true
	return -1
}
