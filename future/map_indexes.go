package future

import (
	"sync"
	"sync/atomic"
)

// An indexAllocator gives each index of a slice to one of Map's workers. If they
// all took indexes from one counter, contention for it would cost more than
// processing a small item. So the indexes of a long slice are allocated in blocks.
// Once every block has been allocated, workers take indexes from each other's
// blocks, so that none stops while an index is waiting behind a slow item.
type indexAllocator struct {
	n, blockSize int64
	blocks       []indexBlock // one for each worker

	mu            sync.Mutex
	allocated     int64 // guarded by mu
	firstNonEmpty int   // guarded by mu; the blocks before it will stay empty
}

// An indexBlock holds the next index of a worker's block. It is empty when that
// index is a multiple of the block size.
type indexBlock struct {
	next atomic.Int64
	_    [56]byte // gives each block its own cache line
}

func newIndexAllocator(n, workers int) *indexAllocator {
	const maxBlockSize, blocksPerWorker = 256, 64
	blockSize := min(max(n/blocksPerWorker/max(workers, 1), 1), maxBlockSize)
	return &indexAllocator{n: int64(n), blockSize: int64(blockSize), blocks: make([]indexBlock, workers)}
}

// take returns an index that has not been taken, for the worker that owns b. It
// returns false if there is none left.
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
	for { // a retry means that another worker took an index
		i := b.next.Load()
		if i%a.blockSize == 0 || i >= a.n {
			return 0, false
		}
		if b.next.CompareAndSwap(i, i+1) {
			return i, true
		}
	}
}
