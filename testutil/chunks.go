package testutil

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/belay/belay/internal/await"
)

// chunkPause is the length of a gap in [Chunks].
const chunkPause = time.Millisecond

// Chunks returns a reader that delivers each chunk, and then [io.EOF], after a
// pause of a millisecond. No read spans two chunks.
//
// Each gap is an await point, at the line that called Chunks, where [Explore]
// cancels ctx. The reader itself ignores ctx and goes on, as a peer would. Close
// interrupts a read, and reads then give [io.ErrClosedPipe].
func Chunks(ctx context.Context, chunks ...string) io.ReadCloser {
	r := &chunkReader{rest: append([]string(nil), chunks...), closed: make(chan struct{})}
	r.probe, _ = ctx.Value(await.ObserverKey{}).(*probe)
	if r.probe != nil {
		r.origin = callers(0)
	}
	return r
}

type chunkReader struct {
	probe     *probe // nil outside the explorer
	origin    stack
	closed    chan struct{}
	closeOnce sync.Once

	mu      sync.Mutex // not held across a pause: buggy code reads concurrently
	current string
	rest    []string
	ended   bool
}

func (r *chunkReader) Read(p []byte) (int, error) {
	select {
	case <-r.closed:
		return 0, io.ErrClosedPipe
	default:
	}
	r.mu.Lock()
	gap := r.current == "" && !r.ended && len(p) > 0
	r.mu.Unlock()
	if gap && !r.pause() {
		return 0, io.ErrClosedPipe
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if gap && r.current == "" {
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

// pause tells whether the reader stayed open.
func (r *chunkReader) pause() bool {
	if r.probe != nil {
		r.probe.pass(r.origin, "")
	}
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
