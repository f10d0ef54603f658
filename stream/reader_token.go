package stream

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/belay/belay/internal/arg"
	"github.com/belay/belay/internal/await"
)

// maxStalls is how many tokens in a row a split function may return without advancing.
const maxStalls = 100

var errSplitStalled = fmt.Errorf("stream: split function gave %d tokens without advancing: %w", maxStalls, io.ErrNoProgress)

// ReadToken returns the next token that split finds, as a [bufio.Scanner] would.
//
// split runs on the caller's goroutine, and each of its results is applied exactly
// once, so it may keep state. Its atEOF argument is true only at the end of the
// source, never after a cancellation or an error. As in a Scanner, split sees the
// start of a token again after each read, so a long token that arrives in small
// pieces can take quadratic time. The other methods of Reader take linear time.
//
// If split returns an error, ReadToken returns it and consumes nothing. After
// [bufio.ErrFinalToken], ReadToken returns [io.EOF] until another method has consumed
// something. If split leaves bytes at the end of the source, ReadToken returns
// [io.ErrUnexpectedEOF]. If split advances out of range, or keeps returning tokens
// without advancing, ReadToken returns an error where a Scanner might panic.
//
// split sees at most [MaxSize] bytes and one more. If it asks for more than that,
// ReadToken returns [ErrTooLong] and consumes nothing. It cannot skip such a token,
// because only split knows where it ends: get past it with another method, such as
// [Reader.ReadLine] or [Reader.Read]. If split does return a token that is longer than
// MaxSize, ReadToken consumes it and returns ErrTooLong.
//
// # Cancel safety
//
// A canceled ReadToken consumes only the bytes that split has chosen to skip.
func (r *Reader) ReadToken(ctx context.Context, split bufio.SplitFunc) ([]byte, error) {
	arg.NotNil("stream.Reader.ReadToken", "split", split == nil)
	alreadySeen := 0 // split has seen this many bytes, and asked for more
	return r.next(ctx, skipTooLong, func(data []byte) ([]byte, error) {
		switch {
		case r.state.afterFinalToken:
			return nil, io.EOF
		case len(data) == alreadySeen && r.err != io.EOF:
			return nil, errNeedMore
		}
		for { // this ends, because each iteration consumes something
			before := r.buf.Len()
			token, err := r.splitOnce(split)
			if err != errNeedMore || r.buf.Len() == before { //nolint:errorlint // never wrapped
				alreadySeen = before
				return token, err
			}
		}
	})
}

func (r *Reader) splitOnce(split bufio.SplitFunc) ([]byte, error) {
	data, atEOF := r.buf.Bytes(), r.err == io.EOF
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
		r.state.afterFinalToken, r.state.active = true, true
		if token == nil {
			return nil, io.EOF
		}
	case token == nil && advance == 0 && full:
		return nil, r.opts.tooLong()
	case token == nil:
		return nil, errNeedMore
	case advance == 0:
		if r.state.stalls == maxStalls {
			return nil, errSplitStalled
		}
		r.state.stalls++
		r.state.active = true
	}
	if len(token) > r.opts.maxSize {
		return nil, r.opts.tooLong()
	}
	return token[:len(token):len(token)], nil
}
