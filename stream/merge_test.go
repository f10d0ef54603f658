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
	assert.Equal(t, []any{1, 10, 20, 2, 11, 3, io.EOF}, pipeRest(ctx, stream.Merge(pipeOf(1, 2, 3), pipeOf(10, 11), pipeOf(20))))
	assert.Equal(t, []any{io.EOF}, pipeRest(ctx, stream.Merge[int]()))
}

func TestMergeDeliversValuesAsTheyCome(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := stream.Merge(pipeScript(ctx, time.Second, 1, time.Hour, 3), pipeScript(ctx, time.Minute, 2))
		assert.Equal(t, []any{1, 2, 3, io.EOF}, pipeRest(ctx, s))
	})
}

func TestMergeLetsNoBusyInputStarveAnother(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		busy, _ := pipeCount()
		slow, ch := pipeOpen()
		s := stream.Merge(slow, busy)
		defer s.Close()
		pipeNext(t, ctx, s, 1)
		ch <- -1
		synctest.Wait()
		pipeNext(t, ctx, s, 2)
		pipeNext(t, ctx, s, -1)
	})
}

func TestMergeEndsWithAnInputThatFails(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		idle, ch := pipeOpen()
		s := stream.Merge(idle, stream.Map(ctx, pipeOf(1, 2), 1, mapFailingAt(map[int]error{2: errPipe})))
		defer s.Close()
		assert.Equal(t, []any{1, errPipe}, pipeRest(ctx, s))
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
			inputs = append(inputs, pipeScript(ctx, time.Duration(i)*time.Second, i))
			want = append(want, i)
		}
		s := stream.Merge(inputs...)
		assert.Equal(t, append(want, io.EOF), pipeRest(ctx, s))
		assert.NoError(t, s.Close())
	})
}
