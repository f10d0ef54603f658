package stream

import (
	"math/bits"
	"sync"
)

const (
	minBlock       = 1 << 8
	maxPooledShift = 20
)

// blocks[i] holds idle blocks of 1<<i bytes. With them a connection can give up
// its memory whenever it falls idle, and have it back without allocating. Bytes
// belong to no synctest bubble, so they may be pooled.
var blocks [maxPooledShift + 1]sync.Pool

// A byteBuffer is a queue of bytes in a block that it can trade for another
// size. The zero value is empty and has no block.
type byteBuffer struct {
	mem        []byte
	start, end int     // the queue is mem[start:end]
	block      *[]byte // mem, as the pool holds it
}

func (b *byteBuffer) len() int { return b.end - b.start }

// bytes returns the queue, with no capacity to spare: what follows it may be
// the target of a pending read.
func (b *byteBuffer) bytes() []byte { return b.mem[b.start:b.end:b.end] }

// append adds p at the end.
func (b *byteBuffer) append(p []byte) {
	if len(p) > len(b.mem)-b.end {
		b.resize(b.len() + len(p))
	}
	b.end += copy(b.mem[b.end:], p)
}

// room returns free space after the queue, in a block of about size bytes, or
// more if the queue needs it.
//
// A fifth of the block is always free, and the queue moves only when half of the
// free space lies before it, or when the block is too small or four times too
// large. So the copying is linear in the bytes that pass through.
func (b *byteBuffer) room(size int) []byte {
	n := b.len()
	size = max(size, n+n/4+1, minBlock)
	switch {
	case len(b.mem) < size || len(b.mem)/4 >= size:
		b.resize(size)
	case n == 0 || b.start > len(b.mem)-b.end:
		b.start, b.end = 0, copy(b.mem, b.bytes())
	}
	return b.mem[b.end:]
}

// trim gives up as much of the block as the queue allows.
func (b *byteBuffer) trim() {
	if n := b.len(); n == 0 {
		b.release()
	} else if len(b.mem)/2 >= max(n, minBlock) {
		b.resize(n)
	}
}

// resize moves the queue to a block of at least size bytes.
func (b *byteBuffer) resize(size int) {
	shift := bits.Len(uint(max(size, minBlock) - 1))
	var block *[]byte
	if shift <= maxPooledShift {
		block, _ = blocks[shift].Get().(*[]byte)
	}
	if block == nil {
		block = new(make([]byte, 1<<shift))
	}
	n := copy(*block, b.bytes())
	b.release()
	*b = byteBuffer{mem: *block, end: n, block: block}
}

// release empties b. Nobody may use its bytes afterwards.
func (b *byteBuffer) release() {
	if shift := bits.TrailingZeros(uint(len(b.mem))); shift <= maxPooledShift {
		blocks[shift].Put(b.block)
	}
	*b = byteBuffer{}
}
