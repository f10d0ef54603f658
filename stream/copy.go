package stream

import (
	"context"
	"io"

	"github.com/belay/belay/internal/arg"
)

// Copy moves bytes from r to w until r's source ends, and then flushes w. It
// returns how many bytes w accepted, and nil at the end, not [io.EOF]. It closes
// neither. The bytes go in pieces of any size, between which other writers'
// messages may come.
//
// # Cancel safety
//
// A byte leaves r only once w has accepted it. So after a cancel or an error the
// count is exact, and another Copy carries on with nothing lost or repeated.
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
		if err := w.write(ctx, outgoing{body: piece}); err != nil {
			return copied, err
		}
		r.take(len(piece))
		copied += int64(len(piece))
	}
	if err := w.flush(ctx); err != nil {
		return copied, err
	}
	r.err = nil // only now is the end consumed: a terminal would not report it again
	return copied, nil
}
