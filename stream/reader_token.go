package stream

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

var errSplitStalls = fmt.Errorf("stream: split function gave %d tokens without advancing: %w", maxStalls, io.ErrNoProgress)

// ReadToken returns the next token that split finds, as a [bufio.Scanner] would.
// split runs on the caller's goroutine, and each of its results takes effect
// once, so it may keep state. It is told atEOF only at the true end of the source,
// never for a cancel or an error. As in a Scanner, it sees a token's start again
// after each read, so a long token in small pieces can cost quadratic time. The
// other methods are linear.
//
// An error from split is returned, and consumes nothing. After
// [bufio.ErrFinalToken], ReadToken gives [io.EOF] until another method has
// consumed something. Bytes that split leaves at the end give
// [io.ErrUnexpectedEOF]. A split that advances out of range, or keeps giving
// tokens without advancing, gets an error, not a panic.
//
// split is shown up to [MaxSize] bytes and one more. If it needs more than that,
// ReadToken gives [ErrTooLong] and leaves them for [Reader.Read]. A token that split
// does give, but that is longer than MaxSize, is consumed and gives ErrTooLong too.
//
// # Cancel safety
//
// A canceled ReadToken consumes only what split has chosen to skip.
func (r *Reader) ReadToken(ctx context.Context, split bufio.SplitFunc) ([]byte, error) {
	arg.NotNil("stream.Reader.ReadToken", "split", split == nil)
	tooFew := 0 // split has seen so many bytes, and wants more
	return r.next(ctx, skipTooLong, func(data []byte) ([]byte, error) {
		switch {
		case r.marks.lastToken:
			return nil, io.EOF
		case len(data) == tooFew && r.err != io.EOF:
			return nil, errNeedMore
		}
		for { // ends, since each round consumes something
			before := r.buf.len()
			token, err := r.splitOnce(split)
			if err != errNeedMore || r.buf.len() == before { //nolint:errorlint // never wrapped
				tooFew = before
				return token, err
			}
		}
	})
}

func (r *Reader) splitOnce(split bufio.SplitFunc) ([]byte, error) {
	data, atEOF := r.buf.bytes(), r.err == io.EOF
	full := len(data) > r.opts.maxSize
	if full {
		data, atEOF = data[:r.opts.maxSize+1], false
	}
	if len(data) == 0 && !atEOF {
		return nil, errNeedMore
	}
	advance, token, err := split(data, atEOF)
	last := await.Is(err, bufio.ErrFinalToken)
	switch {
	case err != nil && !last:
		return nil, err
	case advance < 0:
		return nil, fmt.Errorf("stream: %w", bufio.ErrNegativeAdvance)
	case advance > len(data):
		return nil, fmt.Errorf("stream: %w", bufio.ErrAdvanceTooFar)
	}
	r.take(advance)
	switch {
	case last:
		r.marks.lastToken, r.marks.set = true, true
		if token == nil {
			return nil, io.EOF
		}
	case token == nil && advance == 0 && full:
		return nil, r.opts.tooLong()
	case token == nil:
		return nil, errNeedMore
	case advance == 0:
		if r.marks.stalls == maxStalls {
			return nil, errSplitStalls
		}
		r.marks.stalls++
		r.marks.set = true
	}
	if len(token) > r.opts.maxSize {
		return nil, r.opts.tooLong()
	}
	return token[:len(token):len(token)], nil
}
