package pool_test

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

func TestQueueHolds1024ByDefault(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Shed: true})
		holdSlot(t, p)
		for range 1024 {
			submit(ctx, t, p, answer)
		}
		task, err := pool.Submit(ctx, p, answer)
		assert.ErrorIs(t, err, pool.ErrOverloaded)
		assert.Nil(t, task)
	})
}

func TestFullQueueMakesSubmitWaitForRoom(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		release := holdSlot(t, p)
		submit(ctx, t, p, untilCanceled)
		call := inBackground(func() (*future.Task[int], error) { return pool.Submit(ctx, p, answer) })
		testutil.Pending(t, call)
		assert.Equal(t, pool.Stats{Running: 1, Queued: 1}, p.Stats())

		release()
		testutil.Pending(t, testutil.Ready(t, call))
		assert.Equal(t, pool.Stats{Running: 1, Queued: 1, Completed: 1}, p.Stats())
	})
}

func TestCancelWhileWaitingForRoomHasNoEffect(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		release := holdSlot(t, p)
		submit(ctx, t, p, answer)
		callCtx, stop := context.WithCancelCause(ctx)
		call := start.background(callCtx, p, mustNotRun(t))
		stop(errCause)
		assertCanceled(t, failure(t, call), errCause)
		assert.Equal(t, pool.Stats{Running: 1, Queued: 1}, p.Stats())

		retry := start.background(ctx, p, answer)
		release()
		assert.Equal(t, 42, testutil.Ready(t, retry))
	})
}

func TestCancelWhileQueuedFreesThePlaceAtOnce(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 1})
		release := holdSlot(t, p)
		callCtx, stop := context.WithCancelCause(ctx)
		call, next := start.background(callCtx, p, mustNotRun(t)), start.background(ctx, p, answer)
		stop(errCause)
		assertCanceled(t, failure(t, call), errCause)
		assert.Equal(t, pool.Stats{Running: 1, Queued: 1, Canceled: 1}, p.Stats())
		release()
		assert.Equal(t, 42, testutil.Ready(t, next))
	})
}

func TestJobCanceledJustBeforeItsTurnNeverRuns(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1})
		for range 20 {
			callCtx, stop := context.WithCancelCause(ctx)
			submit(ctx, t, p, func(context.Context) (int, error) {
				time.Sleep(time.Second)
				stop(errCause)
				return 0, nil
			})
			_, err := start(callCtx, p, mustNotRun(t))
			assertCanceled(t, err, errCause)
			synctest.Wait()
		}
		assert.Equal(t, pool.Stats{Completed: 20, Canceled: 20}, p.Stats())
	})
}

// startJobs starts a job for each name, whose first letter is its client.
func startJobs(ctx context.Context, p *pool.Pool, start starter, tr *trace, names string) map[string]*future.Task[int] {
	calls := map[string]*future.Task[int]{}
	for name := range strings.FieldsSeq(names) {
		calls[name] = start.background(pool.WithClient(ctx, name[:1]), p, tr.job(name))
	}
	return calls
}

func TestClientsTakeTurnsAndKeepTheirOrder(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p, tr := newPool(t, pool.Config{Workers: 1}), new(trace)
		release := holdSlot(t, p)
		startJobs(ctx, p, start, tr, "a1 a2 a3 a4 b1 b2 c1")
		release()
		assert.Equal(t, strings.Fields("a1 b1 c1 a2 b2 a3 a4"), tr.settled())
	})
}

func TestClientsTakeTurnsForRoomInTheQueue(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p, tr := newPool(t, pool.Config{Workers: 1, Queue: 1}), new(trace)
		release := holdSlot(t, p)
		startJobs(ctx, p, start, tr, "a1 a2 a3 a4 a5 b1 b2")
		release()
		assert.Equal(t, strings.Fields("a1 a2 b1 a3 b2 a4 a5"), tr.settled())
	})
}

func TestShedFailsTheNewestJobOfTheClientWithMost(t *testing.T) {
	for _, c := range []struct{ arrive, shed, run string }{
		{arrive: "a1 a2 a3 a4 a5", shed: "a5", run: "a1 a2 a3 a4"},
		{arrive: "a1 a2 a3 a4 b1 c1", shed: "a4 a3", run: "a1 b1 c1 a2"},
		{arrive: "a1 a2 a3 a4 b1 b2 b3", shed: "a4 a3 b3", run: "a1 b1 a2 b2"},
		{arrive: "b1 a1 a2 a3 c1", shed: "a3", run: "b1 a1 c1 a2"},
		{arrive: "a1 b1 c1 d1 e1", shed: "e1", run: "a1 b1 c1 d1"},
	} {
		eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
			p, tr := newPool(t, pool.Config{Workers: 1, Queue: 4, Shed: true}), new(trace)
			release := holdSlot(t, p)
			calls := startJobs(ctx, p, start, tr, c.arrive)
			for name := range strings.FieldsSeq(c.shed) {
				assert.Equal(t, pool.ErrOverloaded, failure(t, calls[name]), name)
			}
			assert.Equal(t, pool.Stats{Running: 1, Queued: 4, Rejected: uint64(len(calls) - 4)}, p.Stats())
			release()
			assert.Equal(t, strings.Fields(c.run), tr.settled(), c.arrive)
		})
	}
}

func TestFloodNeitherStarvesNorShedsAnotherClient(t *testing.T) {
	const job = 10 * time.Millisecond
	work := func(context.Context) (int, error) {
		time.Sleep(job)
		return 0, nil
	}
	for _, shed := range []bool{false, true} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			p := newPool(t, pool.Config{Workers: 1, Queue: 8, Shed: shed})
			flood := future.NewScope(pool.WithClient(ctx, "flood"))
			defer flood.Close()
			for range 50 {
				flood.Go(func(ctx context.Context) error {
					for ctx.Err() == nil {
						_, _ = pool.Do(ctx, p, work)
						time.Sleep(time.Millisecond)
					}
					return nil
				})
			}
			for range 20 {
				time.Sleep(25 * time.Millisecond)
				began := time.Now()
				_, err := pool.Do(pool.WithClient(ctx, "other"), p, work)
				require.NoError(t, err)
				// At worst: the running job, two for room, one turn, and its own.
				require.LessOrEqual(t, time.Since(began), 5*job)
			}
			assert.Equal(t, shed, p.Stats().Rejected > 0)
		})
	}
}

func TestJobsInheritTheirClient(t *testing.T) {
	testutil.Run(t, func(t testing.TB, ctx context.Context) {
		p, tr := newPool(t, pool.Config{Workers: 1}), new(trace)
		ofA := pool.WithClient(ctx, "a")
		_, err := pool.Do(ofA, p, func(job context.Context) (int, error) {
			submit(ofA, t, p, tr.job("a1"))
			submit(context.WithoutCancel(job), t, p, tr.job("a2"))
			submit(pool.WithClient(context.WithoutCancel(job), "b"), t, p, tr.job("b1"))
			return 0, nil
		})
		require.NoError(t, err)
		assert.Equal(t, []string{"a1", "b1", "a2"}, tr.settled())
	})
}

func TestMaxWaitFailsEachJobOnTime(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, Queue: 2, MaxWait: time.Second})
		holdSlot(t, p)
		began := time.Now()
		first := start.background(ctx, p, mustNotRun(t))
		time.Sleep(300 * time.Millisecond)
		errorOf, awaitingRoom := start.background(ctx, p, mustNotRun(t)), start.background(ctx, p, mustNotRun(t))
		assert.Equal(t, 300*time.Millisecond, p.Stats().Lag)

		for i, call := range []*future.Task[int]{first, errorOf, awaitingRoom} {
			_, err := call.Await(ctx)
			assert.ErrorIs(t, err, pool.ErrOverloaded)
			assert.Equal(t, []time.Duration{1000, 1300, 2000}[i]*time.Millisecond, time.Since(began))
		}
		assert.Equal(t, pool.Stats{Running: 1, Rejected: 3}, p.Stats())
	})
}

// The slot is freed and the timer fires at the same instant, in a random order.
func TestMaxWaitHoldsEvenIfASlotIsFreedBeforeItsTimerFires(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, MaxWait: time.Minute})
		for range 50 {
			staller := submit(ctx, t, p, firstStaller)
			_, err := start(ctx, p, mustNotRun(t))
			assert.ErrorIs(t, err, pool.ErrOverloaded)
			<-staller.Done()
		}
	})
}

func TestMaxWaitDoesNotApplyToAStartedJob(t *testing.T) {
	eachStarter(t, func(t testing.TB, ctx context.Context, start starter) {
		p := newPool(t, pool.Config{Workers: 1, MaxWait: time.Second})
		time.AfterFunc(999*time.Millisecond, holdSlot(t, p))
		_, err := start(ctx, p, func(ctx context.Context) (int, error) {
			time.Sleep(time.Hour)
			return 0, ctx.Err()
		})
		assert.NoError(t, err)
	})
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool outlasts one
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestAMillionClientsLeaveNothingBehind(t *testing.T) {
	const burst = 10_000
	clients := 1_000_000
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		clients = 4 * burst // the race detector makes this ten times slower, and adds nothing
	}
	p := newPool(t, pool.Config{Workers: 1, Queue: burst, Shed: true})
	before := liveHeap()
	for first := 0; first < clients; first += burst {
		release := occupySlot(p)
		ctx, stop := context.WithCancel(t.Context())
		var last *future.Task[int]
		for i := range burst {
			last, _ = pool.Submit(pool.WithClient(ctx, strconv.Itoa(first+i)), p, answer)
		}
		require.Equal(t, burst, p.Stats().Queued)
		if first%(2*burst) == 0 { // half leave by a cancel, and half by running
			stop()
			<-last.Done()
		}
		release()
		<-last.Done()
		stop()
		require.NoError(t, errorOf(pool.Do(t.Context(), p, answer)), "the pool is idle again")
	}
	assert.Less(t, liveHeap()-before, int64(128<<10))
	assert.Equal(t, pool.Stats{Completed: uint64(clients/2 + 2*clients/burst), Canceled: uint64(clients / 2)}, p.Stats())
}
