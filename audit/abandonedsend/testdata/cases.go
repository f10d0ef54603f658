package cases

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/audit/abandonedsend/testdata/lib"
)

func otherPackage(ctx context.Context, f func() int) int {
	select {
	case n := <-lib.Async(f): // want "never ends"
		return n
	case <-ctx.Done():
		return 0
	}
}

func notOurBug(ctx context.Context, f func() int) int { return lib.Leaky(ctx, f) }

func await[T any](ctx context.Context, ch <-chan T) (v T, err error) {
	select {
	case v = <-ch:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return v, err
}

type job struct {
	f   func() int
	out chan int
}

func (j *job) run() { j.out <- j.f() } // want "never ends"

func field(ctx context.Context, f func() int) (int, error) {
	j := &job{f: f, out: make(chan int)}
	go j.run()
	return await(ctx, j.out)
}

func tooSmall(ctx context.Context, fs []func() int) (int, error) {
	out := make(chan int, 1)
	for _, f := range fs {
		go func() { out <- f() }() // want "never ends"
	}
	return await(ctx, out)
}

func twoSends(f func() int, d time.Duration) (sum int) {
	out := make(chan int, 1)
	go func() {
		out <- f()
		out <- f() // want "never ends"
	}()
	timer := time.NewTimer(d)
	for range 2 {
		select {
		case n := <-out:
			sum += n
		case <-timer.C:
			return sum
		}
	}
	return sum
}

func producer(ctx context.Context, xs []int, use func(int)) error {
	out := make(chan int)
	go func() {
		defer close(out)
		for _, x := range xs {
			out <- x // want "never ends"
		}
	}()
	for x := range out {
		if err := ctx.Err(); err != nil {
			return err
		}
		use(x)
	}
	return nil
}

// The sender ends when ctx does, which may be soon enough.
func laterSignal(ctx context.Context, f func() int) int {
	out := make(chan int)
	go func() {
		select {
		case out <- f():
		case <-ctx.Done():
		}
	}()
	select {
	case n := <-out:
		return n
	case <-time.After(time.Second):
		return 0
	}
}

func rightSignal(ctx context.Context, f func() int) int {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	out := make(chan int)
	go func() {
		select {
		case out <- f():
		case <-ctx.Done():
		}
	}()
	select {
	case n := <-out:
		return n
	case <-time.After(time.Second):
		return 0
	}
}

func roomForAll(ctx context.Context, fs []func() int) (int, error) {
	out := make(chan int, len(fs))
	for _, f := range fs {
		go func() { out <- f() }()
	}
	return await(ctx, out)
}

func roomForThree(ctx context.Context, f func() int) (int, error) {
	out := make(chan int, 3)
	for range 3 {
		go func() { out <- f() }()
	}
	return await(ctx, out)
}

func eitherSend(ctx context.Context, f func() error) (error, error) {
	out := make(chan error, 1)
	go func() {
		if err := f(); err != nil {
			out <- err
			return
		}
		out <- nil
	}()
	return await(ctx, out)
}

func panicOrResult(ctx context.Context, f func() error) (error, error) {
	out := make(chan error, 1)
	go func() {
		defer func() {
			if r := recover(); r != nil {
				out <- fmt.Errorf("panic: %v", r)
			}
		}()
		out <- f()
	}()
	return await(ctx, out)
}

func receiverLeftBehind(ctx context.Context, f func() int) int {
	out := make(chan int)
	go func() { out <- f() }()
	select {
	case n := <-out:
		return n
	case <-ctx.Done():
		go func() { <-out }()
		return 0
	}
}

func drainedByDefer(ctx context.Context, xs []int, use func(int)) {
	out := make(chan int)
	go func() {
		defer close(out)
		for _, x := range xs {
			out <- x
		}
	}()
	defer func() {
		for range out {
		}
	}()
	for {
		select {
		case x, ok := <-out:
			if !ok {
				return
			}
			use(x)
		case <-ctx.Done():
			return
		}
	}
}

func timerOnlyWarns(f func() int) int {
	out := make(chan int)
	go func() { out <- f() }()
	for {
		select {
		case n := <-out:
			return n
		case <-time.After(time.Second):
			log.Print("still waiting")
		}
	}
}

func handedBack(ctx context.Context, f func() int) <-chan int {
	out := make(chan int)
	go func() { out <- f() }()
	select {
	case <-out:
		return nil
	case <-ctx.Done():
		return out
	}
}

func byClose(ctx context.Context, f func()) {
	done := make(chan struct{})
	go func() { f(); close(done) }()
	await(ctx, done)
}

func quitClosedFirst(ctx context.Context, f func() int) {
	for ctx.Err() == nil {
		out, quit := make(chan int), make(chan struct{})
		for range 2 {
			go func() {
				select {
				case out <- f():
				case <-quit:
				}
			}()
		}
		<-out
		close(quit)
	}
}

type request struct{ reply chan int }

type safeRequest struct{ reply chan int }

type actor struct {
	requests chan request
	safe     chan safeRequest
	pending  map[int]chan int
}

func (a *actor) serve() {
	for {
		select {
		case r := <-a.requests:
			r.reply <- 1 // want "never ends"
		case r := <-a.safe:
			r.reply <- 1
		}
	}
}

func (a *actor) ask(ctx context.Context) (int, error) {
	r := request{make(chan int)}
	a.requests <- r
	return await(ctx, r.reply)
}

func (a *actor) askWithRoom(ctx context.Context) (int, error) {
	r := safeRequest{make(chan int, 1)}
	a.safe <- r
	return await(ctx, r.reply)
}

func (a *actor) dispatch(id int) {
	if ch, ok := a.pending[id]; ok {
		ch <- 1 // want "never ends"
	}
}

func (a *actor) call(ctx context.Context, id int) (int, error) {
	ch := make(chan int)
	a.pending[id] = ch
	defer delete(a.pending, id)
	return await(ctx, ch)
}

func stages(ctx context.Context, xs []int) (int, error) {
	source := func() <-chan int {
		out := make(chan int)
		go func() {
			for _, x := range xs {
				out <- x // want "never ends"
			}
		}()
		return out
	}
	return await(ctx, source())
}

func oneRoomTwoSenders(ctx context.Context, f, g func() int) (int, error) {
	out := make(chan int, 1)
	run := func(f func() int) { out <- f() } // want "never ends"
	go run(f)
	go run(g)
	return await(ctx, out)
}

func oneAtATime(ctx context.Context, fs []func() int) error {
	out := make(chan int, 1)
	for _, f := range fs {
		go func() { out <- f() }()
		if _, err := await(ctx, out); err != nil {
			return err
		}
	}
	return nil
}

func absorbs(ctx context.Context, f func(context.Context) error) {
	if f(ctx) != nil {
		log.Print("failed")
	}
}

func countsItsReplies(ctx context.Context, f func(context.Context) error) {
	out := make(chan int)
	go func() { out <- 1 }()
	absorbs(ctx, f)
	for got := 0; got < 1; got++ {
		<-out
	}
}

func buffered(ctx context.Context, f func() int) {
	out := make(chan int, 1)
	go func() { out <- f() }()
	await(ctx, out)
}

func manyCallers(ctx context.Context, fs []func() int) {
	for _, f := range fs {
		go func() { buffered(ctx, f) }()
	}
}

func cancelAfterTheReplies(ctx context.Context, rounds int) {
	for range rounds {
		out := make(chan int)
		for range 2 {
			go func() { out <- 1 }()
		}
		for range 2 {
			<-out
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func timeoutIsFatal(t interface{ Fatal(...any) }, f func() int) {
	out := make(chan int, 1)
	for range 3 {
		go func() { out <- f() }()
		select {
		case <-out:
		case <-time.After(time.Second):
			t.Fatal("timed out")
		}
	}
}

func canceledWhileStarting(ctx context.Context, fs []func() int) error {
	out := make(chan int)
	for _, f := range fs {
		if err := ctx.Err(); err != nil {
			return err
		}
		go func() { out <- f() }() // want "never ends"
	}
	for range fs {
		<-out
	}
	return nil
}

func serves(ctx context.Context, srv *http.Server) error {
	failed := make(chan error)
	go func() { failed <- srv.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return srv.Close()
	}
}

func runsUntilASignal(work func() error) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	done := make(chan error)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return nil
	}
}

func prompts(ctx context.Context) string {
	line := make(chan string)
	go func() {
		s, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		line <- s
	}()
	select {
	case s := <-line:
		return s
	case <-ctx.Done():
		return ""
	}
}

func checksBeforeEachBufferedSend(ctx context.Context, next func() int, use func(int)) {
	values := make(chan int, 1)
	go func() {
		for ctx.Err() == nil {
			values <- next()
		}
	}()
	for {
		select {
		case v := <-values:
			use(v)
		case <-ctx.Done():
			return
		}
	}
}

func waitsForTheAbandonedSender(ctx context.Context, work func() int) {
	results := make(chan int)
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { results <- work() }) // want "nobody receives"
	select {
	case <-results:
	case <-ctx.Done():
	}
}

func waitsForBothStages(ctx context.Context, items []int) {
	ch := make(chan int)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(ch)
		for _, item := range items {
			ch <- item // want "nobody receives"
		}
	})
	wg.Go(func() {
		for {
			select {
			case _, ok := <-ch:
				if !ok {
					return
				}
			case <-ctx.Done():
				return
			}
		}
	})
	wg.Wait()
}

func drainsInACallback(ctx context.Context, work func() int) {
	results := make(chan int)
	go func() { results <- work() }()
	select {
	case <-results:
	case <-ctx.Done():
		filepath.WalkDir(".", func(string, os.DirEntry, error) error {
			<-results
			return filepath.SkipAll
		})
	}
}

func needsASecondFailure(ctx context.Context, parse func() error) {
	failed := make(chan error)
	go func() {
		if err := parse(); err != nil {
			failed <- fmt.Errorf("parsing: %w", err) // want "^unsure: nobody"
		}
	}()
	await(ctx, failed)
}

func failsByTheClose(ctx context.Context, file *os.File) {
	defer file.Close()
	failed := make(chan error)
	go func() {
		if _, err := file.Read(nil); err != nil {
			failed <- fmt.Errorf("reading: %w", err) // want "^nobody"
		}
	}()
	await(ctx, failed)
}

func failsInTheEnd(ctx context.Context, next func() error) {
	failed := make(chan error)
	go func() {
		for {
			if err := next(); err != nil {
				failed <- err // want "^nobody"
				return
			}
		}
	}()
	await(ctx, failed)
}
