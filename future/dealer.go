package future

import (
	"sync"
	"sync/atomic"
)

// A dealer gives each index of a slice to one of Map's workers. If they all drew
// from one counter, its cache line would cost more than a small item does. So a
// long slice is dealt in blocks, and once it is out, workers draw from the blocks
// of the others: none stops while an index is left behind a slow one.
type dealer struct {
	n, block int64
	hands    []hand // one for each worker

	mu     sync.Mutex
	dealt  int64 // guarded by mu
	victim int   // guarded by mu; the hands before it are empty for good
}

// A hand holds the next index of a block, and is empty at a block's boundary.
type hand struct {
	next atomic.Int64
	_    [56]byte // keeps hands on cache lines of their own
}

func newDealer(n, workers int) *dealer {
	const maxBlock, blocksEach = 256, 64
	block := min(max(n/blocksEach/max(workers, 1), 1), maxBlock)
	return &dealer{n: int64(n), block: int64(block), hands: make([]hand, workers)}
}

// draw returns an index that nobody has had, for the owner of h.
func (d *dealer) draw(h *hand) (int64, bool) {
	if i, ok := d.drawFrom(h); ok {
		return i, true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if first := d.dealt; first < d.n {
		d.dealt += d.block
		h.next.Store(first + 1)
		return first, true
	}
	for ; d.victim < len(d.hands); d.victim++ {
		if i, ok := d.drawFrom(&d.hands[d.victim]); ok {
			return i, true
		}
	}
	return 0, false
}

func (d *dealer) drawFrom(h *hand) (int64, bool) {
	for { // a retry means that another worker drew
		i := h.next.Load()
		if i%d.block == 0 || i >= d.n {
			return 0, false
		}
		if h.next.CompareAndSwap(i, i+1) {
			return i, true
		}
	}
}
