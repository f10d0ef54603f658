package pool_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/internal/task"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/testutil"
)

// Times are multiples of one tick, so that arrivals, cancels, expiries, resizes and
// the close often fall on the same instant and race.
func TestRandomLoadKeepsEveryBoundAndSettlesEveryJob(t *testing.T) {
	for seed := range uint64(200) {
		t.Run("seed="+strconv.FormatUint(seed, 10), func(t *testing.T) {
			testutil.Run(t, func(t testing.TB, ctx context.Context) { newRandomLoad(t, seed).run(ctx) })
		})
	}
}

// A randomLoad drives one pool with every kind of call.
type randomLoad struct {
	t    testing.TB
	rand *rand.Rand // used only on the test's goroutine
	cfg  pool.Config
	pool *pool.Pool

	ran, delivered, rejected atomic.Uint64

	mu      sync.Mutex
	slots   int // as given to the last Resize
	holding int // the jobs that are inside occupy

	// limit is the most slots that the pool has had at the instant limitAt. A job may
	// get a slot just before a Resize, and enter occupy just after it.
	limit   int
	limitAt time.Time
}

func newRandomLoad(t testing.TB, seed uint64) *randomLoad {
	l := &randomLoad{t: t, rand: rand.New(rand.NewPCG(seed, 0))}
	l.slots = 1 + l.rand.IntN(3)
	l.cfg = pool.Config{Workers: l.slots, Queue: 1 + l.rand.IntN(6), Shed: l.rand.IntN(2) == 0, MaxWait: l.ticks(6)}
	l.pool = newPool(t, l.cfg)
	return l
}

func (l *randomLoad) ticks(n int) time.Duration {
	return time.Duration(l.rand.IntN(n)) * time.Millisecond
}

func (l *randomLoad) run(ctx context.Context) {
	var all sync.WaitGroup
	after := func(d time.Duration, fn func()) {
		all.Go(func() {
			time.Sleep(d)
			fn()
		})
	}
	for range 80 {
		after(l.ticks(40), l.newCall(ctx))
	}
	for range l.rand.IntN(8) {
		slots := 1 + l.rand.IntN(5)
		after(l.ticks(40), func() { l.resize(slots) })
	}
	closesEarly, grace := l.rand.IntN(2) == 0, max(0, l.ticks(20)-5*time.Millisecond)
	if closesEarly {
		after(30*time.Millisecond, func() {
			limit, stop := context.WithTimeout(ctx, grace) // with no grace, this is Close
			defer stop()
			_ = l.pool.Shutdown(limit)
		})
	}
	all.Wait()

	s := l.pool.Stats()
	assert.Equal(l.t, l.ran.Load(), l.delivered.Load(), "a job ran if and only if its caller got its outcome")
	assert.Equal(l.t, pool.Stats{Completed: l.ran.Load(), Rejected: l.rejected.Load(), Canceled: s.Canceled}, s)
	if !closesEarly {
		for range l.slots + 1 {
			submit(ctx, l.t, l.pool, untilCanceled)
		}
		synctest.Wait()
		require.Equal(l.t, l.slots, l.pool.Stats().Running, "no slot was lost or gained")
	}
}

// newCall returns a function that runs one random job and counts its outcome.
func (l *randomLoad) newCall(ctx context.Context) func() {
	client, patience, job := pool.WithClient(ctx, strconv.Itoa(l.rand.IntN(12))), l.ticks(20), l.newJob()
	start := []starter{pool.Do[int], inline}[l.rand.IntN(2)]
	if l.rand.IntN(3) == 0 {
		start = []starter{submitAndAwait, abortWhenDone}[l.rand.IntN(2)]
		job = future.Recover(job) // or its panic would crash the program
	}
	return func() {
		ctx, stop := context.WithTimeout(client, patience)
		defer stop()
		// The task turns a panic or a Goexit of the caller into an error.
		caller := future.Go(client, future.Recover(func(context.Context) (int, error) { return start(ctx, l.pool, job) }))
		_, err := caller.Await(client)
		switch _, panicked := errors.AsType[*future.PanicError](err); {
		case err == nil, panicked, errors.Is(err, task.ErrGoexit):
			l.delivered.Add(1)
		case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		default:
			assert.Contains(l.t, []error{pool.ErrOverloaded, pool.ErrClosed}, err)
			l.rejected.Add(1)
		}
	}
}

// newJob returns a job that releases its slot twice. It may panic or call Goexit,
// with or without its slot.
func (l *randomLoad) newJob() future.Func[int] {
	endings := []future.Func[int]{explode, exit, answer, answer, answer, answer}
	busy, away := l.ticks(3), l.ticks(3)
	endBlocking, end := endings[l.rand.IntN(len(endings))], endings[l.rand.IntN(len(endings))]
	return func(ctx context.Context) (int, error) {
		l.ran.Add(1)
		l.occupy(busy)
		if err := pool.Yield(ctx); err == nil && busy > 0 { // it used its slice, so it has a new slot
			l.occupy(time.Millisecond)
		}
		released := false
		defer func() {
			if released {
				l.occupy(0)
			}
		}()
		_, _ = pool.Blocking(ctx, func(ctx context.Context) (int, error) {
			released = true
			_ = cancel.Sleep(ctx, away)
			return endBlocking(ctx)
		})
		return end(ctx)
	}
}

func (l *randomLoad) resize(slots int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit, l.limitAt = max(l.currentLimit(), slots), time.Now()
	l.slots = slots
	l.pool.Resize(slots)
}

// currentLimit returns the most slots that the pool has had at this instant. l.mu
// must be held.
func (l *randomLoad) currentLimit() int {
	if l.limitAt.Equal(time.Now()) {
		return l.limit
	}
	return l.slots
}

// occupy checks the pool's bounds, and keeps the calling job's slot for d. The job
// must have got that slot at this instant, since Resize may remove an older one.
func (l *randomLoad) occupy(d time.Duration) {
	l.mu.Lock()
	l.holding++
	assert.LessOrEqual(l.t, l.holding, l.currentLimit())
	l.mu.Unlock()
	assert.LessOrEqual(l.t, l.pool.Stats().Queued, l.cfg.Queue)

	time.Sleep(d)
	l.mu.Lock()
	l.holding--
	l.mu.Unlock()
}

func abortWhenDone(ctx context.Context, p *pool.Pool, fn future.Func[int]) (int, error) {
	lasting := context.WithoutCancel(ctx)
	job, err := pool.Submit(lasting, p, fn)
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { job.Abort(nil) })()
	return job.Await(lasting)
}
