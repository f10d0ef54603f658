package stream_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func TestMergeLetsReadyInputsTakeTurns(t *testing.T) {
	ctx := t.Context()
	assert.Equal(t, []any{1, 10, 20, 2, 11, 3, io.EOF}, remaining(ctx, stream.Merge(streamOf(1, 2, 3), streamOf(10, 11), streamOf(20))))
	assert.Equal(t, []any{io.EOF}, remaining(ctx, stream.Merge[int]()))
}

func TestMergeDeliversValuesAsTheyCome(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Merge(scriptedStream(ctx, time.Second, 1, time.Hour, 3), scriptedStream(ctx, time.Minute, 2))
		assert.Equal(t, []any{1, 2, 3, io.EOF}, remaining(ctx, s))
	})
}

func TestMergeLetsNoBusyInputStarveAnother(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		busy, _ := countingStream()
		slow, ch := chanStream()
		s := stream.Merge(slow, busy)
		defer s.Close()
		requireNext(t, ctx, s, 1)
		ch <- -1
		synctest.Wait()
		requireNext(t, ctx, s, 2)
		requireNext(t, ctx, s, -1)
	})
}

func TestMergeEndsWithAnInputThatFails(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		idle, ch := chanStream()
		s := stream.Merge(idle, stream.Map(ctx, streamOf(1, 2), 1, sleepAndFailAt(map[int]error{2: errFailed})))
		defer s.Close()
		assert.Equal(t, []any{1, errFailed}, remaining(ctx, s))
		synctest.Wait()
		ch <- 1
		assert.Len(t, ch, 1, "the pending pull was withdrawn")
	})
}

func TestMergeTakesManyInputs(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var inputs []*stream.Stream[int]
		var want []any
		for i := range 2000 {
			inputs = append(inputs, scriptedStream(ctx, time.Duration(i)*time.Second, i))
			want = append(want, i)
		}
		s := stream.Merge(inputs...)
		assert.Equal(t, append(want, io.EOF), remaining(ctx, s))
		assert.NoError(t, s.Close())
	})
}
