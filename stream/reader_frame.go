package stream

import (
	"context"
	"encoding/binary"
)

// frameHeader is the size of a frame's length.
const frameHeader = 4

// ReadFrame reads a 4-byte big-endian length, and returns that many bytes.
//
// A length above [MaxSize] gives [ErrTooLong] at once, and the next ReadFrame
// skips that frame without storing it. Memory follows the bytes that arrive,
// never the length that they claim.
//
// # Cancel safety
//
// A canceled ReadFrame consumes nothing, not even the length.
func (r *Reader) ReadFrame(ctx context.Context) ([]byte, error) {
	return r.next(ctx, skipTooLong, r.parseFrame)
}

func (r *Reader) parseFrame(data []byte) ([]byte, error) {
	if len(data) < frameHeader {
		return nil, errNeedMore
	}
	switch size := int64(binary.BigEndian.Uint32(data)); {
	case size > int64(r.opts.maxSize):
		return nil, r.rejectTooLong(rejectedMessage{reason: longFrame, remaining: frameHeader + size})
	case size > int64(len(data)-frameHeader):
		return nil, errNeedMore
	default:
		return r.take(frameHeader + int(size))[frameHeader:], nil
	}
}
