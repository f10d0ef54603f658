package fakenet

import (
	"io"
	"slices"
	"sync"
	"time"
)

// chunkPause is how long a chunk takes to arrive.
const chunkPause = time.Millisecond

// NewChunkReader returns a reader that pauses before each chunk, and before the
// final [io.EOF]. It calls beforePause at the start of each pause, on the
// goroutine that reads.
func NewChunkReader(chunks []string, beforePause func()) io.ReadCloser {
	return &chunkReader{beforePause: beforePause, closed: make(chan struct{}), rest: slices.Clone(chunks)}
}

type chunkReader struct {
	beforePause func()
	closed      chan struct{}
	closeOnce   sync.Once

	// mu guards the fields below. It is not held during a pause, because code with
	// a bug may read concurrently, and waiting for a mutex stops virtual time.
	mu      sync.Mutex
	current string   // the unread part of the current chunk
	rest    []string // the chunks after it
	ended   bool
}

func (r *chunkReader) Read(p []byte) (int, error) {
	select {
	case <-r.closed:
		return 0, io.ErrClosedPipe
	default:
	}
	r.mu.Lock()
	needsChunk := r.current == "" && !r.ended && len(p) > 0
	r.mu.Unlock()
	if needsChunk && !r.pause() {
		return 0, io.ErrClosedPipe
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if needsChunk && r.current == "" {
		if r.ended = len(r.rest) == 0; !r.ended {
			r.current, r.rest = r.rest[0], r.rest[1:]
		}
	}
	if r.ended {
		return 0, io.EOF
	}
	n := copy(p, r.current)
	r.current = r.current[n:]
	return n, nil
}

// pause waits for the next chunk, and reports whether the reader stayed open.
func (r *chunkReader) pause() bool {
	r.beforePause()
	timer := time.NewTimer(chunkPause)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-r.closed:
		return false
	}
}

func (r *chunkReader) Close() error {
	r.closeOnce.Do(func() { close(r.closed) })
	return nil
}
