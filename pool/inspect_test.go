package pool_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestInspectListsAJobUnderItsCallerAndSaysWhyItIsOverdue(t *testing.T) {
	names := map[string]string{"Do": "pool_test.firstStaller", "Submit": "pool_test.firstStaller", "Inline": "pool.Inline"}
	for call, start := range starters {
		t.Run(call, func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) {
				defer inspect.Start()()
				p := newPool(t, pool.Config{})
				caller := future.Go(ctx, func(ctx context.Context) (int, error) { return start(ctx, p, firstStaller) })
				synctest.Wait()
				go p.Close()
				time.Sleep(time.Second)

				tasks := inspect.Tasks()
				require.Len(t, tasks, 2)
				job := tasks[1]
				assert.Equal(t, tasks[0].ID, job.Parent)
				assert.Equal(t, names[call], job.Name)
				assert.Contains(t, job.Site, "_test.go:")
				assert.Contains(t, job.Stack, "firstStaller")
				assert.Equal(t, time.Second, job.Overdue)
				assert.Contains(t, job.Why, "pool closed")

				caller.Stop()
				require.NoError(t, p.Close())
				assert.Empty(t, inspect.Tasks())
			})
		})
	}
}

func TestAListedJobHasItsNameAndCanReleaseItsSlot(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		defer inspect.Start()()
		p := newPool(t, pool.Config{Workers: 1})
		var named []string
		_, err := start(ctx, p, future.Named("resize", func(ctx context.Context) (int, error) {
			for _, task := range inspect.Tasks() {
				if task.Named {
					named = append(named, task.Name)
				}
			}
			assert.Equal(t, pool.ErrNested, errorOf(pool.Do(ctx, p, answer)))
			return pool.Blocking(ctx, func(ctx context.Context) (int, error) { return pool.Do(ctx, p, answer) })
		}))
		require.NoError(t, err)
		assert.Equal(t, []string{"resize"}, named)
	})
}

func TestAJobThatPanicsIsNotLeftInTheList(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		defer inspect.Start()()
		p := newPool(t, pool.Config{})
		assert.Panics(t, func() { _, _ = pool.Do(ctx, p, explode) })
		assert.Panics(t, func() { _, _ = pool.Inline(ctx, p, explode) })
		assert.Empty(t, inspect.Tasks())
	})
}

// recordWhy returns a job that waits until it is canceled, and stores the reason.
func recordWhy(reason *cancel.Reason) future.Func[int] {
	return func(ctx context.Context) (int, error) {
		<-ctx.Done()
		*reason = cancel.Why(ctx)
		return 0, nil
	}
}

func TestWhyNamesTheCallThatEndedThePool(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		var reason cancel.Reason
		p := newPool(t, pool.Config{})
		start.background(ctx, p, recordWhy(&reason))
		require.NoError(t, p.Close())
		assert.Regexp(t, `^pool closed at .*inspect_test.go:\d+: pool: closed$`, reason.String())

		p = newPool(t, pool.Config{})
		start.background(ctx, p, recordWhy(&reason))
		_, err := future.Timeout(time.Second, future.Void(func(ctx context.Context) error { return p.Shutdown(ctx) }))(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Regexp(t, `^pool shut down at .*inspect_test.go:\d+: pool: closed, after timeout of 1s`, reason.String())
	})
}

func TestWhyNamesTheAbortOfAJob(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		var reason cancel.Reason
		p := newPool(t, pool.Config{})
		job := submit(ctx, t, p, recordWhy(&reason))
		synctest.Wait()
		job.Abort(errCause)
		require.NoError(t, p.Close())
		assert.Regexp(t, `^task aborted at .*inspect_test.go:\d+: the cause$`, reason.String())
	})
}
