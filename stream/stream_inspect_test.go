package stream_test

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
	"github.com/belay/belay/stream"
	"github.com/belay/belay/testutil"
)

func fetchNothing(ctx context.Context) (int, error) { return blockUntilCanceled(ctx, 0) }

func listedTasks() (tasks []inspect.Task, names []string) {
	synctest.Wait()
	tasks = inspect.Tasks()
	for _, task := range tasks {
		names = append(names, task.Name)
	}
	return tasks, names
}

func TestInspectListsWorkersBeneathTheTaskThatPulls(t *testing.T) {
	defer inspect.Start()()
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPeer()
		p.values <- 60
		owner := future.Go(ctx, future.Named("owner", func(ctx context.Context) (int, error) {
			s := stream.Map(ctx, stream.FromBlocking(p.recv, p.interrupt), 2, sleepSeconds)
			defer s.Close()
			return s.Next(ctx)
		}))
		tasks, names := listedTasks()
		require.ElementsMatch(t, []string{"owner", "stream_test.sleepSeconds", "stream_test.sleepSeconds", "stream_test.(*peer).recv"}, names)
		for _, task := range tasks[1:] {
			assert.Equal(t, tasks[0].ID, task.Parent, task.Name)
			assert.Contains(t, task.Site, "stream_inspect_test.go:", task.Name)
			assert.Contains(t, task.Stack, "belay/stream.", task.Name)
		}
		owner.Stop()
		tasks, _ = listedTasks()
		assert.Empty(t, tasks)
	})
}

func TestInspectListsBackgroundPulls(t *testing.T) {
	defer inspect.Start()()
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		idle, _ := chanStream()
		polled := stream.New(ctx, future.Retry(future.Backoff{}, fetchNothing))
		merged := stream.Merge(idle, stream.NewBroadcast[int](1).Subscribe())
		for _, s := range []*stream.Stream[int]{polled, merged} {
			defer s.Close()
			testutil.Pending(t, s)
		}
		_, names := listedTasks()
		assert.Equal(t, []string{"stream_test.fetchNothing", "stream.FromChan"}, names)
	})
}

func TestInspectShowsAnAbandonedRecvAsOverdue(t *testing.T) {
	defer inspect.Start()()
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPeer()
		defer p.interrupt()
		s := stream.FromBlocking(p.recv, nil)
		requireNextTimesOut(t, ctx, s)
		require.NoError(t, s.Abandon())
		time.Sleep(time.Minute)
		tasks, _ := listedTasks()
		require.Len(t, tasks, 1)
		assert.Equal(t, time.Minute, tasks[0].Overdue)
		assert.Regexp(t, `^stream closed at .*stream_inspect_test.go:\d+`, tasks[0].Why)
	})
}

func TestWhyExplainsTheContextOfAStreamsFunction(t *testing.T) {
	var why cancel.Reason
	record := func(ctx context.Context) (int, error) {
		<-ctx.Done()
		why = cancel.Why(ctx)
		return 0, ctx.Err()
	}
	failFirst := func(ctx context.Context, v int) (int, error) {
		if v == 1 {
			time.Sleep(time.Minute)
			return 0, errFailed
		}
		return record(ctx)
	}
	for name, open := range map[string]func(context.Context) *stream.Stream[int]{
		"New": func(ctx context.Context) *stream.Stream[int] { return stream.New(ctx, record) },
		"Map": func(ctx context.Context) *stream.Stream[int] { return stream.Map(ctx, streamOf(2), 1, failFirst) },
		"New before Map": func(ctx context.Context) *stream.Stream[int] {
			return stream.Map(ctx, stream.New(ctx, record), 1, timesTen)
		},
	} {
		runVirtual(t, name, func(t testing.TB, ctx context.Context) {
			for range 100 { // the function wakes while Close is still stopping the chain
				s := open(ctx)
				testutil.Pending(t, s)
				_ = s.Close() // Map's input reaches no hook
				require.Equal(t, []any{"stream closed", stream.ErrClosed}, []any{why.What, why.Cause})
				require.Contains(t, why.Site, "stream_inspect_test.go:")
			}
		})
	}
	runVirtual(t, "a failure in Map", func(t testing.TB, ctx context.Context) {
		s := stream.Map(ctx, streamOf(1, 2), 2, failFirst)
		require.Equal(t, errFailed, second(s.Next(ctx)))
		assert.Equal(t, &stream.DiscardError{Count: 2}, s.Close())
		assert.Equal(t, []any{"task failed", errFailed}, []any{why.What, why.Cause})
		assert.Contains(t, why.Task, "TestWhyExplains")
	})
}
