// Package bytebuf provides a queue of bytes that holds memory only while it needs it.
package bytebuf

import (
	"math/bits"
	"sync"
)

const (
	minBlock       = 1 << 8
	maxPooledShift = 20

	// MaxPooled is the size of the largest block that is reused.
	MaxPooled = 1 << maxPooledShift
)

// freeBlocks[i] holds unused blocks of 1<<i bytes. They let a connection give up
// its memory whenever it is idle, and get it back without allocating. Unlike
// channels, bytes do not belong to a synctest bubble, so they may be pooled.
var freeBlocks [maxPooledShift + 1]sync.Pool

// A Buffer is a queue of bytes, stored in one block that it exchanges for a larger
// or smaller one as needed. The zero value is empty and has no block.
type Buffer struct {
	mem        []byte
	start, end int     // the queue is mem[start:end]
	block      *[]byte // mem, in the form that the pool stores
}

// Len returns the number of bytes in the queue.
func (b *Buffer) Len() int { return b.end - b.start }

// Cap returns the size of the block.
func (b *Buffer) Cap() int { return len(b.mem) }

// Bytes returns the queue. The slice has no spare capacity, because a pending read
// may be writing to the memory after it.
func (b *Buffer) Bytes() []byte { return b.mem[b.start:b.end:b.end] }

// Discard removes the first n bytes from the queue. They stay valid until the next
// call of Append, Room, Trim or Release.
func (b *Buffer) Discard(n int) { b.start += n }

// Reset empties the queue and keeps the block.
func (b *Buffer) Reset() { b.start, b.end = 0, 0 }

// Append adds p to the end of the queue.
func (b *Buffer) Append(p []byte) {
	if len(p) > len(b.mem)-b.end {
		b.resize(b.Len() + len(p))
	}
	b.end += copy(b.mem[b.end:], p)
}

// Room returns the free space after the queue, in a block of about size bytes, or
// more if the queue needs it. [Buffer.Commit] adds what was written there.
//
// At least a fifth of the block is free. The queue is moved only when more than half
// of the free space lies before it, or when the block is too small or four times too
// large. So the cost of copying is linear in the number of bytes that pass through.
func (b *Buffer) Room(size int) []byte {
	n := b.Len()
	size = max(size, n+n/4+1, minBlock)
	switch {
	case len(b.mem) < size || len(b.mem)/4 >= size:
		b.resize(size)
	case n == 0 || b.start > len(b.mem)-b.end:
		b.start, b.end = 0, copy(b.mem, b.Bytes())
	}
	return b.mem[b.end:]
}

// Commit adds the first n bytes of the last result of Room to the queue.
func (b *Buffer) Commit(n int) { b.end += n }

// Trim moves the queue to the smallest block that holds it, or releases the block
// if the queue is empty.
func (b *Buffer) Trim() {
	if n := b.Len(); n == 0 {
		b.Release()
	} else if len(b.mem)/2 >= max(n, minBlock) {
		b.resize(n)
	}
}

// resize moves the queue to a block of at least size bytes.
func (b *Buffer) resize(size int) {
	shift := bits.Len(uint(max(size, minBlock) - 1))
	var block *[]byte
	if shift <= maxPooledShift {
		block, _ = freeBlocks[shift].Get().(*[]byte)
	}
	if block == nil {
		block = new(make([]byte, 1<<shift))
	}
	n := copy(*block, b.Bytes())
	b.Release()
	*b = Buffer{mem: *block, end: n, block: block}
}

// Release empties b and gives up its block. Slices that b has returned must not be
// used afterwards.
func (b *Buffer) Release() {
	if shift := bits.TrailingZeros(uint(len(b.mem))); shift <= maxPooledShift {
		freeBlocks[shift].Put(b.block)
	}
	*b = Buffer{}
}
