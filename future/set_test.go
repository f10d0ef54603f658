package future_test

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

func TestSetNextWaits(t *testing.T) {
	waittest.Check(t, func(t testing.TB) waittest.Wait {
		s := future.NewSet[int](t.Context())
		t.Cleanup(func() { assert.Empty(t, s.Close()) })
		return waittest.Wait{
			Call:    func(ctx context.Context) error { return errorOf(s.Next(ctx)) },
			Release: func() { s.Go(after(0, 7)) },
		}
	})
}

func TestASetYieldsResultsAsTheyFinish(t *testing.T) {
	want := []future.Result[int]{{Index: 2, Err: errFirst}, {Index: 1, Value: 11}, {Index: 0, Value: 10}}
	testutil.Resumes(t, want, func(t testing.TB, _ context.Context) future.Func[future.Result[int]] {
		s := future.NewSet[int](t.Context())
		t.Cleanup(func() { s.Close() })
		s.Go(ignoringCancel(3, 10, nil))
		s.Go(ignoringCancel(2, 11, nil))
		s.Go(ignoringCancel(1, 0, errFirst))
		s.Seal()
		return s.Next
	})
}

func TestOnlyASealedSetEnds(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewSet[int](ctx)
		defer s.Close()
		testutil.Pending(t, s)
		time.AfterFunc(time.Second, s.Seal)
		assert.Same(t, io.EOF, errorOf(s.Next(ctx)))
		<-s.Go(mustNotRun(t)).Done()
		assert.Zero(t, s.Len())
	})
}

func TestClosingASetHandsBackWhatWasNotTaken(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewSet[int](ctx)
		<-s.Go(after(0, 10)).Done()
		aborted := s.Go(untilCanceled)
		aborted.Abort(waittest.ErrCause)
		<-aborted.Done()
		s.Go(ignoringCancel(5, 12, nil))
		s.Go(untilCanceled)
		assert.Equal(t, 4, s.Len())

		left := s.Close()
		require.Len(t, left, 4)
		assert.Equal(t, 10, left[0].Value)
		waittest.Canceled(t, left[1].Err)
		assert.ErrorIs(t, left[2].Err, future.ErrAborted)
		assert.ErrorIs(t, left[2].Err, future.ErrClosed)
		assert.Equal(t, future.Result[int]{Index: 2, Value: 12}, left[3])
		assert.Empty(t, s.Close())
	})
}

func TestASetUnderADoneContextAccountsForWhatItDoesNotStart(t *testing.T) {
	s := future.NewSet[int](waittest.Done(t.Context()))
	s.Go(mustNotRun(t))
	waittest.Canceled(t, s.Close()[0].Err)
}

func TestEachResultGoesToOneTaker(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewSet[int](ctx)
		var (
			wg    sync.WaitGroup
			taken [1000]atomic.Int32
		)
		for range 4 {
			wg.Go(func() {
				for r, err := s.Next(ctx); err == nil; r, err = s.Next(ctx) {
					taken[r.Index].Add(1)
				}
			})
		}
		for range &taken {
			s.Go(after(0, 0))
		}
		for _, r := range s.Close() {
			taken[r.Index].Add(1)
		}
		wg.Wait()
		for i := range taken {
			require.EqualValues(t, 1, taken[i].Load(), "result %d", i)
		}
	})
}
