package future

import (
	"sync"
	"sync/atomic"
)

// A dealer gives each index of a slice to one of Map's workers. If they all drew
// from one counter, its cache line would cost more than a small item does. So a
// long slice is dealt in blocks, and once it is out, workers draw from the blocks
// of the others: none stops while an index is left behind a slow one.
type indexAllocator struct {
	n, blockSize int64
	blocks       []indexBlock // one for each worker

	mu            sync.Mutex
	allocated     int64 // guarded by mu
	firstNonEmpty int   // guarded by mu; the hands before it are empty for good
}

// A hand holds the next index of a block, and is empty at a block's boundary.
type indexBlock struct {
	next atomic.Int64
	_    [56]byte // keeps hands on cache lines of their own
}

func newIndexAllocator(n, workers int) *indexAllocator {
	const maxBlockSize, blocksPerWorker = 256, 64
	blockSize := min(max(n/blocksPerWorker/max(workers, 1), 1), maxBlockSize)
	return &indexAllocator{n: int64(n), blockSize: int64(blockSize), blocks: make([]indexBlock, workers)}
}

// draw returns an index that nobody has had, for the owner of h.
func (a *indexAllocator) take(b *indexBlock) (int64, bool) {
	if i, ok := a.takeFrom(b); ok {
		return i, true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if first := a.allocated; first < a.n {
		a.allocated += a.blockSize
		b.next.Store(first + 1)
		return first, true
	}
	for ; a.firstNonEmpty < len(a.blocks); a.firstNonEmpty++ {
		if i, ok := a.takeFrom(&a.blocks[a.firstNonEmpty]); ok {
			return i, true
		}
	}
	return 0, false
}

func (a *indexAllocator) takeFrom(b *indexBlock) (int64, bool) {
	for { // a retry means that another worker drew
		i := b.next.Load()
		if i%a.blockSize == 0 || i >= a.n {
			return 0, false
		}
		if b.next.CompareAndSwap(i, i+1) {
			return i, true
		}
	}
}
