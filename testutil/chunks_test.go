package testutil_test

import (
	"context"
	"io"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestChunksDeliversEachChunkAfterAPause(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		r, start, buf := testutil.Chunks(ctx, "abc", "", "d"), time.Now(), make([]byte, 2)
		for _, want := range []string{"ab", "c", "", "d"} {
			n, err := r.Read(buf)
			require.NoError(t, err)
			assert.Equal(t, want, string(buf[:n]))
		}
		_, err := r.Read(buf)
		assert.Equal(t, io.EOF, err)
		assert.Equal(t, 4*time.Millisecond, time.Since(start))
		assert.NoError(t, iotest.TestReader(testutil.Chunks(ctx, "hello, ", "wörld"), []byte("hello, wörld")))
	})
}

func TestChunksGoesOnAfterACancelInEachGap(t *testing.T) {
	site := siteBelow(2)
	report := testutil.Survey(t, func(t testing.TB, ctx context.Context) {
		r := testutil.Chunks(ctx, "a", "b")
		if all, err := io.ReadAll(r); err == nil && string(all) == "ab" {
			failIfCanceled(t, ctx)
		}
	})
	assert.Equal(t, []string{site}, report.Sites)
	assert.Len(t, report.Failures, 6)
}

func TestClosingChunksInterruptsARead(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		r := testutil.Chunks(ctx, "a")
		time.AfterFunc(time.Microsecond, func() { assert.NoError(t, r.Close()) })
		_, err := io.ReadAll(r)
		assert.ErrorIs(t, err, io.ErrClosedPipe)
		assert.NoError(t, r.Close())
	})
}
