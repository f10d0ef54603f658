package stream

import (
	"bytes"
	"context"
	"io"

	"github.com/belay/belay/internal/await"
)

// ReadLine returns the next line, without its LF or CRLF. The last line may lack a
// line ending, unless [RequireNewline] was given.
//
// ReadLine returns [ErrTooLong] as soon as it is certain that the line is longer than
// [MaxSize], and the next call skips that line: see "Bad messages" under [Reader].
//
// # Cancel safety
//
// A canceled ReadLine consumes nothing: the part that has arrived stays in r.
func (r *Reader) ReadLine(ctx context.Context) ([]byte, error) {
	// Fast path: the line is already buffered, and there is no state to update.
	if !r.state.active {
		data := r.buf.Bytes()
		if i := bytes.IndexByte(data, '\n'); i >= 0 && i <= r.opts.maxSize && !r.call.Closed() {
			if await.Point(ctx); ctx.Err() != nil { // await.Check, inlined by hand
				return nil, await.Err(ctx)
			}
			r.buf.Discard(i + 1)
			return dropCR(data[:i]), nil
		}
	}
	return r.next(ctx, skipBeforeLine, r.parseLine)
}

func (r *Reader) parseLine(data []byte) ([]byte, error) {
	line, size := data, len(data)
	i := r.state.index(data, '\n')
	if i >= 0 {
		line, size = data[:i], i+1
	}
	line = dropCR(line) // even with no LF yet, a last CR may be part of the line ending
	switch {
	case len(line) > r.opts.maxSize:
		return nil, r.rejectTooLong(rejectedMessage{reason: longLine, delim: '\n'})
	case i >= 0 || size > 0 && r.endsWithoutNewline():
		r.take(size)
		return line, nil
	}
	return nil, errNeedMore
}

// endsWithoutNewline reports whether the source has ended, and its end counts as an LF.
func (r *Reader) endsWithoutNewline() bool { return r.err == io.EOF && !r.opts.requireNewline }

func dropCR(line []byte) []byte {
	n := len(line)
	if n > 0 && line[n-1] == '\r' {
		n--
	}
	return line[:n:n]
}

// ReadUntil returns the bytes up to and including the next delim. If more than
// [MaxSize] bytes precede it, ReadUntil returns [ErrTooLong]: see "Bad
// messages" under [Reader].
//
// # Cancel safety
//
// A canceled ReadUntil consumes nothing: the part that has arrived stays in r.
func (r *Reader) ReadUntil(ctx context.Context, delim byte) ([]byte, error) {
	return r.next(ctx, skipTooLong, func(data []byte) ([]byte, error) {
		switch i := r.state.index(data, delim); {
		case i > r.opts.maxSize || i < 0 && len(data) > r.opts.maxSize:
			return nil, r.rejectTooLong(rejectedMessage{reason: longDelimited, delim: delim})
		case i < 0:
			return nil, errNeedMore
		default:
			return r.take(i + 1), nil
		}
	})
}
