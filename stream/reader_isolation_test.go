package stream_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

// A keepingWriter keeps the slices that it is given, which no io.Writer should do.
type keepingWriter struct{ kept *[][]byte }

func (w keepingWriter) Write(p []byte) (int, error) {
	*w.kept = append(*w.kept, p)
	return len(p), nil
}

func TestAKeptSliceNeverShowsAnotherConnectionsBytes(t *testing.T) {
	// converse passes lines of many sizes through a new Reader and a new Writer, so that
	// both take and give up blocks of many sizes. It returns every slice that they showed.
	converse := func(t *testing.T, letter string, opts []stream.Option) (kept [][]byte) {
		near, far := socketPair(t, "tcp")
		r, toPeer, w := readerOf(t, near, opts...), writerOf(t, far), writerOf(t, keepingWriter{&kept})
		for size := 1; size <= 1<<18; size *= 2 {
			require.NoError(t, toPeer.WriteLine(t.Context(), []byte(strings.Repeat(letter, size))))
			line, err := r.ReadLine(t.Context())
			require.NoError(t, err)
			kept = append(kept, line)
			require.NoError(t, w.Write(t.Context(), line))
			require.NoError(t, w.Flush(t.Context()))
			requireReadTimesOut(t, readLine, r)
		}
		require.NoError(t, toPeer.Shutdown(t.Context()))
		readStep{readLine, io.EOF}.check(t, r)
		require.NoError(t, r.Close())
		return kept
	}
	for name, opts := range map[string][]stream.Option{"default": nil, "OwnDeadline": {stream.OwnDeadline()}} {
		t.Run(name, func(t *testing.T) {
			kept := converse(t, "a", opts)
			converse(t, "b", opts)
			for _, p := range kept {
				require.Zero(t, strings.Count(string(p), "b"), "in a slice of %d bytes", len(p))
			}
		})
	}
}
