package bytebuf

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"weak"
)

const (
	minShift = 8
	minBlock = 1 << minShift
)

// sizeClass returns the least class for which minBlock<<class is at least size.
func sizeClass(size int) int { return bits.Len(uint(max(size, minBlock)-1)) - minShift }

type block struct {
	mem  []byte
	self weak.Pointer[block] // made by the first put

	replacement bool        // it replaces a spare that was collected and then needed
	protected   atomic.Bool // see protect
}

// spares holds the blocks that one Buffer has given up, at most one of each size class.
// It holds them weakly. So a busy connection gets them back without allocating, and the
// garbage collector frees those of an idle one, with no need for a timer.
type spares []weak.Pointer[block]

// get returns the spare block of the given class, or else a new one.
func (s spares) get(class int) *block {
	hadOne := class < len(s) && s[class] != weak.Pointer[block]{}
	if hadOne {
		if b := s[class].Value(); b != nil {
			return b
		}
	}
	return &block{mem: make([]byte, minBlock<<class), replacement: hadOne}
}

// put makes b a spare.
func (s *spares) put(b *block) {
	if b.self == (weak.Pointer[block]{}) {
		b.self = weak.Make(b)
	}
	class := sizeClass(len(b.mem))
	for len(*s) <= class {
		*s = append(*s, weak.Pointer[block]{})
	}
	(*s)[class] = b.self
	if b.replacement {
		b.protect()
	}
}

// protect makes b survive the next collection, as a value in a sync.Pool does. Without
// it, a server with many connections would lose all their blocks at each collection, and
// allocating them again would bring on the next one.
//
// A cleanup keeps its argument alive until it runs. This one is attached to an object
// that is garbage already, so it runs after the next collection.
func (b *block) protect() {
	if !b.protected.Swap(true) {
		runtime.AddCleanup(new(*block), func(b *block) { b.protected.Store(false) }, b)
	}
}
