package testutil

import (
	"context"
	"io"

	"github.com/belay/belay/internal/explorer"
	"github.com/belay/belay/testutil/internal/fakenet"
)

// Chunks returns a reader that behaves like a slow peer. It pauses for a
// millisecond before each chunk, and before the final [io.EOF]. A read never
// returns bytes from two chunks.
//
// Each pause is an await point at which [Explore] cancels ctx. Its site is the
// line that called Chunks. The reader itself ignores the cancellation and
// continues, as a real peer would.
//
// Close interrupts a read. That read and all later ones return [io.ErrClosedPipe].
func Chunks(ctx context.Context, chunks ...string) io.ReadCloser {
	return fakenet.NewChunkReader(chunks, explorer.PointFunc(ctx))
}
