package bytebuf_test

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream/internal/bytebuf"
	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

func TestBufferCopiesInLinearTime(t *testing.T) {
	for _, backlog := range []int{0, 1000, 52_000, 1 << 30} {
		var b bytebuf.Buffer
		const piece, total = 10, 2 << 20
		moved := 0
		for i := range total / piece {
			before := b.Bytes()
			room := b.Room([]int{2 << 10, 64 << 10}[i/1000%2])
			if len(before) > 0 && &before[0] != &b.Bytes()[0] {
				moved += len(before)
			}
			b.Commit(min(piece, len(room)))
			b.Discard(max(0, b.Len()-backlog))
		}
		require.Less(t, moved, 10*total, "backlog %d", backlog)
	}
}

func TestABusyBufferGetsItsBlocksBack(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var b bytebuf.Buffer
	piece := make([]byte, 100)
	require.Zero(t, testing.AllocsPerRun(10, func() {
		for range 1000 {
			b.Append(piece)
		}
		b.Release()
	}))
}

func TestAReleasedBlockIsCollected(t *testing.T) {
	var b bytebuf.Buffer
	block := weak.Make(&b.Room(64 << 10)[0])
	b.Release()
	runtime.GC()
	require.Nil(t, block.Value())
	require.Len(t, b.Room(64<<10), 64<<10)
}

func TestABlockThatIsNeededAgainOutlastsOneCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var b bytebuf.Buffer
	b.Room(64 << 10)
	b.Release()
	runtime.GC()

	block := weak.Make(&b.Room(64 << 10)[0])
	b.Release()
	runtime.GC()
	require.Equal(t, block, weak.Make(&b.Room(64 << 10)[0]))
	b.Release()
	require.Eventually(t, func() bool { runtime.GC(); return block.Value() == nil }, 10*time.Second, time.Millisecond)
	runtime.KeepAlive(&b)
}
