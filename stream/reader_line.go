package stream

import (
	"bytes"
	"context"
	"io"

	"github.com/belay/belay/internal/await"
)

// ReadLine returns the next line, without its LF or CRLF. The last line needs
// neither, unless [RequireNewline] was given.
//
// A line longer than [MaxSize] gives [ErrTooLong] as soon as that is certain. The
// next ReadLine skips the rest of it without storing it.
//
// # Cancel safety
//
// A canceled ReadLine consumes nothing: the part that has arrived stays in r.
func (r *Reader) ReadLine(ctx context.Context) ([]byte, error) {
	// Most lines are already here, and need nothing of the general path.
	if !r.marks.set {
		data := r.buf.mem[r.buf.start:r.buf.end]
		if i := bytes.IndexByte(data, '\n'); i >= 0 && i <= r.opts.maxSize && !r.call.closed.Load() {
			if await.Point(ctx); ctx.Err() != nil { // await.Check, less two calls
				return nil, await.Err(ctx)
			}
			r.buf.start += i + 1
			return dropCR(data[:i]), nil
		}
	}
	return r.next(ctx, skipBeforeLine, r.parseLine)
}

func (r *Reader) parseLine(data []byte) ([]byte, error) {
	line, size := data, len(data)
	i := r.marks.index(data, '\n')
	if i >= 0 {
		line, size = data[:i], i+1
	}
	line = dropCR(line) // with no LF yet, a CR may still turn out to be the ending
	switch {
	case len(line) > r.opts.maxSize:
		return nil, r.rejectTooLong(rejectedMessage{reason: longLine, delim: '\n'})
	case i >= 0 || size > 0 && r.endsLine():
		r.take(size)
		return line, nil
	}
	return nil, errNeedMore
}

// endsLine tells whether the end of the source has come, and stands for an LF.
func (r *Reader) endsLine() bool { return r.err == io.EOF && !r.opts.requireNewline }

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
		switch i := r.marks.index(data, delim); {
		case i > r.opts.maxSize || i < 0 && len(data) > r.opts.maxSize:
			return nil, r.rejectTooLong(rejectedMessage{reason: longDelimited, delim: delim})
		case i < 0:
			return nil, errNeedMore
		default:
			return r.take(i + 1), nil
		}
	})
}
