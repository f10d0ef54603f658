package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/inspect"
	"github.com/belay/belay/testutil"
)

// whileInspecting runs scenario in a bubble with inspect on, and asserts that it leaves
// nothing listed.
func whileInspecting(t *testing.T, scenario testutil.Scenario) {
	t.Helper()
	defer inspect.Start()()
	testutil.Run(t, scenario)
	assert.Empty(t, inspect.Tasks())
}

// sleepAnHour ignores its context.
func sleepAnHour(context.Context) (int, error) {
	time.Sleep(time.Hour)
	return 0, nil
}

func sleepAnHourVoid(ctx context.Context) error {
	_, err := sleepAnHour(ctx)
	return err
}

func sleepAnHourFor(ctx context.Context, _ int) (int, error) { return sleepAnHour(ctx) }
func sleepAnHourVoidFor(ctx context.Context, _ int) error    { return sleepAnHourVoid(ctx) }

// taskPaths returns each task as the names on its path from the root.
func taskPaths(tasks []inspect.Task) (paths []string) {
	byID := map[uint64]string{}
	for _, task := range tasks {
		byID[task.ID] = byID[task.Parent] + "/" + task.Name
		paths = append(paths, byID[task.ID])
	}
	return paths
}

func taskCalled(t testing.TB, name string) inspect.Task {
	t.Helper()
	tasks := inspect.Tasks()
	i := slices.IndexFunc(tasks, func(task inspect.Task) bool { return task.Name == name })
	require.GreaterOrEqual(t, i, 0, "no task %q in %v", name, taskPaths(tasks))
	return tasks[i]
}

func TestEveryKindOfTaskIsListedWithItsSiteAndStack(t *testing.T) {
	const sleeper = "/inspect_test.sleepAnHour"
	named := future.Named("x", sleepAnHour)
	inScope := func(start func(*future.Scope)) func(context.Context) {
		return func(ctx context.Context) {
			s := future.NewScope(ctx)
			start(s)
			_ = s.Shutdown(ctx)
		}
	}
	asTask := func(fn future.Func[int]) func(context.Context) {
		return func(ctx context.Context) { <-future.Go(ctx, fn).Done() }
	}
	for name, c := range map[string]struct {
		run   func(context.Context)
		paths []string
	}{
		"Go":               {asTask(sleepAnHour), []string{sleeper}},
		"Named":            {asTask(named), []string{"/x"}},
		"an empty name":    {asTask(future.Named("", sleepAnHour)), []string{sleeper}},
		"two names":        {asTask(future.Named("y", named)), []string{"/y", "/y/x"}},
		"Named in Recover": {asTask(future.Recover(named)), []string{"/x"}},
		"Named in Retry":   {asTask(future.Retry(future.Backoff{}, named)), []string{sleeper, sleeper + "/x"}},
		"Timeout":          {asTask(future.Timeout(time.Minute, sleepAnHour)), []string{sleeper, sleeper + "/future.Timeout"}},
		"a direct call":    {func(ctx context.Context) { _, _ = named(ctx) }, []string{"/x"}},
		"Void":             {func(ctx context.Context) { <-future.Go(ctx, future.Void(sleepAnHourVoid)).Done() }, []string{sleeper + "Void"}},
		"Scope.Go":         {inScope(func(s *future.Scope) { s.Go(sleepAnHourVoid) }), []string{"/future.NewScope", "/future.NewScope" + sleeper + "Void"}},
		"GoNamed":          {inScope(func(s *future.Scope) { s.GoNamed("x", sleepAnHourVoid) }), []string{"/future.NewScope", "/future.NewScope/x"}},
		"Spawn":            {inScope(func(s *future.Scope) { future.Spawn(s, named) }), []string{"/future.NewScope", "/future.NewScope/x"}},
		"All":              {func(ctx context.Context) { _, _ = future.All(ctx, named, sleepAnHour) }, []string{"/x", sleeper}},
		"Fanout.Race":      {func(ctx context.Context) { _, _ = future.Fanout[int]{}.Race(ctx, named) }, []string{"/x"}},
		"Flight":           {func(ctx context.Context) { _, _ = new(future.Flight[int, int]).Do(ctx, 0, named) }, []string{"/x"}},
		"Lazy":             {func(ctx context.Context) { _, _ = future.NewLazy(named).Await(ctx) }, []string{"/x"}},
		"Map":              {func(ctx context.Context) { _, _ = future.Map(ctx, []int{1}, 1, sleepAnHourFor) }, []string{"/future.Map", "/future.Map" + sleeper + "For"}},
		"Each": {func(ctx context.Context) {
			_ = future.Each(ctx, slices.Values([]int{1}), 1, sleepAnHourVoidFor)
		}, []string{"/future.Each", "/future.Each" + sleeper + "VoidFor"}},
		"Run": {func(ctx context.Context) {
			_ = future.Run(ctx, func(ctx context.Context, _ *future.Scope) error { return sleepAnHourVoid(ctx) })
		}, []string{"/future.Run"}},
		"Set": {func(ctx context.Context) { <-future.NewSet[int](ctx).Go(named).Done() }, []string{"/x"}},
	} {
		t.Run(name, func(t *testing.T) {
			whileInspecting(t, func(t testing.TB, ctx context.Context) {
				var wg sync.WaitGroup
				defer wg.Wait()
				wg.Go(func() { c.run(ctx) })
				time.Sleep(time.Second)
				tasks := inspect.Tasks()
				require.Equal(t, c.paths, taskPaths(tasks))
				for _, task := range tasks {
					assert.Regexp(t, `inspect_test\.go:\d+$`, task.Site)
					assert.Equal(t, len(task.Name) == 1, task.Named)
					assert.Equal(t, time.Second, task.Age)
					assert.Zero(t, task.Overdue)
					assert.Empty(t, task.Why)
					assert.Equal(t, task.Name == "future.NewScope", task.Stack == "", task.Name)
				}
				assert.Contains(t, tasks[len(tasks)-1].Stack, "inspect_test.sleepAnHour(")
			})
		})
	}
}

func TestEachTaskHasItsOwnStackAndExactSite(t *testing.T) {
	whileInspecting(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		headers := make([]string, 300)
		_, file, line, _ := runtime.Caller(0)
		for i := range headers {
			s.Go(func(ctx context.Context) error {
				buf := make([]byte, 64)
				var id int
				_, _ = fmt.Sscanf(string(buf[:runtime.Stack(buf, false)]), "goroutine %d", &id)
				headers[i] = fmt.Sprintf("^goroutine %d ", id)
				return recurse(ctx, i) // past the depth at which a dump leaves out frames
			})
		}
		synctest.Wait()
		tasks := inspect.Tasks()[1:]
		require.Len(t, tasks, len(headers))
		for i, task := range tasks {
			assert.Regexp(t, headers[i], task.Stack)
			assert.Equal(t, fmt.Sprintf("%s:%d", file, line+2), task.Site)
		}
	})
}

func recurse(ctx context.Context, depth int) error {
	if depth == 0 {
		return cancel.Sleep(ctx, time.Hour)
	}
	return recurse(ctx, depth-1)
}

func TestOverdueCountsFromTheEndOfTheContext(t *testing.T) {
	for want, end := range map[string]func(*future.Task[int], context.CancelCauseFunc){
		`^plain$`: func(_ *future.Task[int], stop context.CancelCauseFunc) { stop(errors.New("plain")) },
		`^task aborted at .*inspect_test.go:\d+$`:   func(task *future.Task[int], _ context.CancelCauseFunc) { task.Abort(nil) },
		`^task abandoned at .*inspect_test.go:\d+$`: func(task *future.Task[int], _ context.CancelCauseFunc) { task.Abandon() },
	} {
		whileInspecting(t, func(t testing.TB, ctx context.Context) {
			ctx, stop := context.WithCancelCause(ctx)
			defer stop(nil)
			task := future.Go(ctx, future.Named("outer", func(ctx context.Context) (int, error) {
				return future.Race(ctx, future.Named("inner", sleepAnHour))
			}))
			defer task.Stop()
			time.Sleep(2 * time.Second)
			end(task, stop)
			assert.Positive(t, taskCalled(t, "inner").Overdue, "at once")
			time.Sleep(time.Second)
			task.Abort(errors.New("too late to count"))
			time.Sleep(2 * time.Second)
			for _, name := range []string{"outer", "inner"} {
				assert.Equal(t, 3*time.Second, taskCalled(t, name).Overdue)
				assert.Regexp(t, want, taskCalled(t, name).Why)
			}
		})
	}
}

func TestATimeoutAndAClosedScopeAreOverdue(t *testing.T) {
	whileInspecting(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		future.Spawn(s, future.Named("slow", future.Timeout(time.Second, sleepAnHour)))
		time.Sleep(3 * time.Second)
		assert.Zero(t, taskCalled(t, "slow").Overdue)
		go s.Close()
		time.Sleep(time.Second)
		assert.Equal(t, time.Second, taskCalled(t, "slow").Overdue)
		assert.Contains(t, taskCalled(t, "slow").Why, "scope closed")
		assert.Equal(t, 3*time.Second, taskCalled(t, "future.Timeout").Overdue)
		assert.Contains(t, taskCalled(t, "future.Timeout").Why, "timeout of 1s")
	})
}

func TestATaskThatOutlivesItsParentMovesUp(t *testing.T) {
	whileInspecting(t, func(t testing.TB, ctx context.Context) {
		_, _ = future.Named("root", func(ctx context.Context) (int, error) {
			orphan, err := future.Go(ctx, func(ctx context.Context) (*future.Task[int], error) {
				return future.Go(ctx, future.Named("orphan", sleepAnHour)), nil
			}).Await(ctx)
			require.NoError(t, err)
			defer orphan.Stop()
			synctest.Wait()
			assert.Equal(t, []string{"/root", "/root/orphan"}, taskPaths(inspect.Tasks()))
			assert.Equal(t, "task returned", taskCalled(t, "orphan").Why)
			return 0, nil
		})(ctx)
	})
}

func TestStartNestsAndSeesOnlyLaterTasks(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		s := future.NewScope(ctx)
		defer s.Close()
		s.GoNamed("before", sleepAnHourVoid)
		assert.Nil(t, inspect.Tasks())

		stopFirst, stopSecond := inspect.Start(), inspect.Start()
		s.GoNamed("during", sleepAnHourVoid)
		stopFirst()
		stopFirst()
		assert.Equal(t, []string{"/during"}, taskPaths(inspect.Tasks()))
		stopSecond()
		assert.Nil(t, inspect.Tasks())

		defer inspect.Start()()
		assert.Nil(t, inspect.Tasks())
	})
}

func TestATaskThatDoesNotReturnIsRemoved(t *testing.T) {
	whileInspecting(t, func(t testing.TB, ctx context.Context) {
		exit := func(context.Context) (int, error) { runtime.Goexit(); return 0, nil }
		_, err := future.Go(ctx, exit).Await(ctx)
		assert.Error(t, err)
		assert.Panics(t, func() { _, _ = future.All(ctx, func(context.Context) (int, error) { panic("boom") }) })
		assert.Panics(t, func() {
			_ = future.Run(ctx, func(_ context.Context, s *future.Scope) error {
				s.Go(func(context.Context) error { panic("boom") })
				return nil
			})
		})
	})
}

func TestNothingIsKeptOfAFinishedTask(t *testing.T) {
	defer inspect.Start()()
	type key struct{}
	s := future.NewScope(t.Context())
	defer s.Close()
	var values []weak.Pointer[[64]byte]
	for range 100 {
		value := new([64]byte)
		values = append(values, weak.Make(value))
		<-future.Go(context.WithValue(s.Context(), key{}, value), func(context.Context) (int, error) { return 0, nil }).Done()
	}
	assert.Eventually(t, func() bool { // the last goroutine may not have exited yet
		runtime.GC()
		return !slices.ContainsFunc(values, func(p weak.Pointer[[64]byte]) bool { return p.Value() != nil })
	}, time.Minute, time.Millisecond)
}

// Asking a canceled context for its error from outside its bubble would be fatal.
func TestTasksInABubbleCanBeListedFromOutside(t *testing.T) {
	defer inspect.Start()()
	ask, answer := make(chan struct{}), make(chan []inspect.Task)
	go func() {
		<-ask
		answer <- inspect.Tasks()
	}()
	synctest.Test(t, func(t *testing.T) {
		token := cancel.NewToken(t.Context())
		defer future.Go(token, sleepAnHour).Stop()
		token.Cancel(nil)
		synctest.Wait()
		ask <- struct{}{}
		tasks := <-answer
		require.Len(t, tasks, 1)
		assert.Contains(t, tasks[0].Why, "token canceled")
	})
}

func TestListingRacesWithTasksAndWithStart(t *testing.T) {
	defer inspect.Observe(func(context.Context, inspect.Task) (context.Context, func(error)) { return nil, nil })()
	quick := func(ctx context.Context) (int, error) { return 0, cancel.Check(ctx) }
	var wg sync.WaitGroup
	for range 3 {
		wg.Go(func() {
			for range 100 {
				stop := inspect.Start()
				future.Go(t.Context(), func(ctx context.Context) (int, error) { return future.Race(ctx, quick, quick) }).Stop()
				stop()
			}
		})
	}
	for range 20 {
		seen := map[uint64]bool{0: true}
		for _, task := range inspect.Tasks() {
			assert.True(t, seen[task.Parent], "parents come first")
			seen[task.ID] = true
		}
	}
	wg.Wait()
	assert.Empty(t, inspect.Tasks())
}

func TestExploringLeavesNothingListed(t *testing.T) {
	defer inspect.Start()()
	nap := func(ctx context.Context) (int, error) { return 0, cancel.Sleep(ctx, time.Second) }
	testutil.Explore(t, func(t testing.TB, ctx context.Context) {
		_ = future.Run(ctx, func(ctx context.Context, s *future.Scope) error {
			future.Spawn(s, future.Timeout(time.Minute, future.Named("x", nap)))
			_, err := future.All(ctx, nap, future.NewLazy(nap).Await)
			return err
		})
		assert.Empty(t, inspect.Tasks())
	})
}
