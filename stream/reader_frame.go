package stream

import (
	"context"
	"encoding/binary"
)

// frameHeaderSize is the number of bytes that hold a frame's length.
const frameHeaderSize = 4

// ReadFrame reads a 4-byte big-endian length, and returns that many following bytes.
//
// If the length is larger than [MaxSize], ReadFrame returns [ErrTooLong] at once, and
// the next call skips that frame: see "Bad messages" under [Reader]. Memory is
// allocated for the bytes that arrive, and not for the length that the header claims.
//
// # Cancel safety
//
// A canceled ReadFrame consumes nothing, not even the length.
func (r *Reader) ReadFrame(ctx context.Context) ([]byte, error) {
	return r.next(ctx, skipTooLong, r.parseFrame)
}

func (r *Reader) parseFrame(data []byte) ([]byte, error) {
	if len(data) < frameHeaderSize {
		return nil, errNeedMore
	}
	switch size := int64(binary.BigEndian.Uint32(data)); {
	case size > int64(r.opts.maxSize):
		return nil, r.rejectTooLong(rejectedMessage{reason: longFrame, remaining: frameHeaderSize + size})
	case size > int64(len(data)-frameHeaderSize):
		return nil, errNeedMore
	default:
		return r.take(frameHeaderSize + int(size))[frameHeaderSize:], nil
	}
}
