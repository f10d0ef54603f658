package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
)

// Copy copies bytes from r to w until r's source ends, and then flushes w. It
// returns the number of bytes that w accepted. A successful Copy returns nil, not
// [io.EOF]. It closes neither r nor w. The bytes are written in pieces of any size,
// and messages from other goroutines may come between the pieces.
//
// # Cancel safety
//
// A byte is consumed from r only after w has accepted it. So after a cancellation or
// an error the count is exact, and another Copy continues with nothing lost or
// repeated.
func Copy(ctx context.Context, w *Writer, r *Reader) (int64, error) {
	arg.NotNil("stream.Copy", "w", w == nil)
	arg.NotNil("stream.Copy", "r", r == nil)
	peek := func(data []byte) ([]byte, error) {
		if len(data) == 0 && r.err != io.EOF {
			return nil, errNeedMore
		}
		return data[:min(len(data), w.opts.bufferSize, w.opts.maxSize)], nil
	}
	var copied int64
	for {
		piece, err := r.next(ctx, skipNothing, peek)
		if err != nil {
			return copied, err
		}
		if len(piece) == 0 {
			break
		}
		if err := w.write(ctx, message{body: piece}); err != nil {
			return copied, err
		}
		r.take(len(piece))
		copied += int64(len(piece))
	}
	if err := w.flush(ctx); err != nil {
		return copied, err
	}
	r.err = nil // consume io.EOF last, since a terminal would not report it to a second Copy
	return copied, nil
}
