package cases

import (
	"context"
	"net"
	"net/http"
	"os/exec"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/belay/belay/audit/blockingop/testdata/lib"
)

func otherPackage(ctx context.Context) {
	if ctx.Err() == nil {
		lib.Backoff(1) // want "this sleep, in Backoff"
	}
}

func noContext() { lib.Backoff(1) }

func ignoresContext(context.Context) { lib.Backoff(1) }

func reportedOnce(ctx context.Context) { otherPackage(ctx) }

type queue[T any] struct {
	items chan T
	quit  chan struct{}
	wg    sync.WaitGroup
	cond  *sync.Cond
	ready bool
}

func (q *queue[T]) pop() T { return <-q.items }

func (q *queue[T]) next(ctx context.Context) T { return q.pop() } // want "this wait, in pop"

func (q *queue[T]) push(ctx context.Context, v T) {
	select { // want "this wait"
	case q.items <- v:
	case <-q.quit:
	}
}

func (q *queue[T]) offer(ctx context.Context, v T) {
	select {
	case q.items <- v:
	default:
	}
}

func (q *queue[T]) shutdown(ctx context.Context) {
	close(q.quit)
	q.wg.Wait() // want "this wait"
}

func (q *queue[T]) await(ctx context.Context) {
	for !q.ready && ctx.Err() == nil {
		q.cond.Wait() // want "this wait"
	}
}

func (q *queue[T]) woken(ctx context.Context) {
	defer context.AfterFunc(ctx, q.cond.Broadcast)()
	for !q.ready && ctx.Err() == nil {
		q.cond.Wait()
	}
}

func joinsSleeper(ctx context.Context) error {
	var g errgroup.Group
	g.Go(func() error { time.Sleep(time.Hour); return nil })
	return g.Wait() // want "this wait"
}

func joinsCancelable(ctx context.Context, f func(context.Context) error) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return f(ctx) })
	return g.Wait()
}

func joinsUncancelable(ctx context.Context, f func() int) int {
	out := make(chan int, 1)
	go func() { out <- f() }()
	return <-out // want "this wait"
}

func joinsAfterInterrupt(ctx context.Context, f func() int, halt func()) int {
	out := make(chan int, 1)
	go func() { out <- f() }()
	select {
	case n := <-out:
		return n
	case <-ctx.Done():
		halt()
		return <-out
	}
}

func spareRoom(ctx context.Context, xs []int) chan int {
	out := make(chan int, len(xs))
	for _, x := range xs {
		out <- x
	}
	return out
}

func ownToken(ctx context.Context, slots chan struct{}, f func(context.Context)) {
	var wg sync.WaitGroup
	defer wg.Wait()
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
		return
	}
	wg.Go(func() { f(ctx); <-slots })
}

func endsWithContext(ctx context.Context, watch func(context.Context) <-chan int) (sum int) {
	for n := range watch(ctx) {
		sum += n
	}
	return sum
}

func neverCanceled(ctx context.Context, ready chan int) {
	if ctx.Done() == nil {
		<-ready
	}
}

func answers(schedule func(func(context.Context))) error {
	out := make(chan error)
	schedule(func(ctx context.Context) { out <- ctx.Err() })
	return <-out
}

func locks(ctx context.Context, mu *sync.Mutex, once *sync.Once) {
	mu.Lock()
	once.Do(func() {})
	mu.Unlock()
	<-ctx.Done()
}

func (q *queue[T]) put(v T) { q.items <- v }

func (q *queue[T]) post(ctx context.Context, v T) { q.put(v) } // want "this wait, in put"

type pacer interface{ pace() }

type fixedPacer time.Duration

func (p fixedPacer) pace() { time.Sleep(time.Duration(p)) }

func soleImplementation(ctx context.Context, p pacer) { p.pace() } // want "this sleep, in pace"

func process(ctx context.Context) {
	exec.Command("true").Wait() // want "this wait"
	exec.CommandContext(ctx, "true").Wait()
}

func joinsHandler(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
	done := make(chan struct{})
	go func() { defer close(done); next(w, r) }()
	<-done
}

func stopsThenJoins(ctx context.Context, beat func()) {
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for {
			select {
			case <-quit:
				return
			case <-time.After(time.Second):
				beat()
			}
		}
	}()
	defer func() { close(quit); <-done }()
	<-ctx.Done()
}

func workersDrain(ctx context.Context, xs []int, f func(context.Context, int)) {
	in := make(chan int)
	var wg sync.WaitGroup
	wg.Go(func() {
		for x := range in {
			f(ctx, x)
		}
	})
	for _, x := range xs {
		in <- x
	}
	close(in)
	wg.Wait()
}

func workersLeave(ctx context.Context, xs []int, f func(int)) {
	in := make(chan int)
	go func() {
		for {
			select {
			case x := <-in:
				f(x)
			case <-ctx.Done():
				return
			}
		}
	}()
	for _, x := range xs {
		in <- x // want "this wait"
	}
}

func stuckSender(ctx context.Context, f func(context.Context) int) {
	out := make(chan int)
	var wg sync.WaitGroup
	wg.Go(func() { out <- f(ctx) })
	select {
	case <-out:
	case <-ctx.Done():
	}
	wg.Wait() // want "this wait"
}

func sharedFlight(ctx context.Context, g *singleflight.Group, once *sync.Once) {
	g.Do("k", func() (any, error) { time.Sleep(time.Second); return nil, nil })
	once.Do(func() { time.Sleep(time.Second) })
}

func limited(ctx context.Context, xs []int, f func(context.Context, int)) {
	slots := make(chan struct{}, 4)
	for _, x := range xs {
		slots <- struct{}{}
		go func() { f(ctx, x); <-slots }()
	}
}

func watcherInterrupts(ctx context.Context, c net.Conn) error {
	out := make(chan error, 1)
	go func() { _, err := c.Read(nil); out <- err }()
	defer context.AfterFunc(ctx, func() { c.Close() })()
	return <-out
}

func drainsAFiredTimer(ctx context.Context) {
	t := time.NewTimer(time.Second)
	select {
	case <-t.C:
	case <-ctx.Done():
	}
	if !t.Stop() {
		<-t.C // want "this wait"
	}
}

func (q *queue[T]) lockTakenByAnother(ctx context.Context) {
	q.cond.L.Lock()
	woken := make(chan struct{}, 1)
	go func() { q.cond.Wait(); woken <- struct{}{} }()
	select {
	case <-woken:
	case <-ctx.Done():
		q.cond.L.Lock() // want "this wait"
	}
	q.cond.L.Unlock()
}

func neverReturns(ctx context.Context) { select {} }

func startsAnyKindOfFunction[F ~func()](ctx context.Context, f F, v any) {
	var wg sync.WaitGroup
	wg.Go(f)
	wg.Go(v.(func()))
}
