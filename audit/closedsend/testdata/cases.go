package cases

import (
	"context"
	"sync"
	"time"
)

type fetch struct{ out chan int }

func (f *fetch) start(work func() int) { go func() { f.out <- work() }() }
func (f *fetch) abandon()              { close(f.out) } // want "panics"

func methods(work func() int, d time.Duration) int {
	f := &fetch{make(chan int, 1)}
	f.start(work)
	select {
	case n := <-f.out:
		return n
	case <-time.After(d):
		f.abandon()
		return 0
	}
}

func selectIsNoCure(ctx context.Context, fs []func() int) (sum int) {
	out := make(chan int)
	defer close(out) // want "panics"
	for _, f := range fs {
		go func() {
			select {
			case out <- f():
			case <-ctx.Done():
			}
		}()
	}
	for range fs {
		select {
		case n := <-out:
			sum += n
		case <-ctx.Done():
			return 0
		}
	}
	return sum
}

func joinedFirst(ctx context.Context, fs []func() int) int {
	out := make(chan int, len(fs))
	defer close(out)
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, f := range fs {
		wg.Go(func() { out <- f() })
	}
	select {
	case n := <-out:
		return n
	case <-ctx.Done():
		return 0
	}
}

func closerWaits(ctx context.Context, fs []func() int) int {
	out := make(chan int, len(fs))
	var wg sync.WaitGroup
	for _, f := range fs {
		wg.Add(1)
		go func() { defer wg.Done(); out <- f() }()
	}
	go func() { wg.Wait(); close(out) }()
	select {
	case n := <-out:
		return n
	case <-ctx.Done():
		return 0
	}
}

func afterLastSend(ctx context.Context, f func() int) int {
	out := make(chan int, 1)
	go func() { out <- f() }()
	select {
	case n := <-out:
		close(out)
		return n
	case <-ctx.Done():
		return 0
	}
}

func watcher(ctx context.Context, f func() int) <-chan int {
	out := make(chan int)
	go func() { <-ctx.Done(); close(out) }() // want "panics"
	go func() {
		for {
			out <- f()
		}
	}()
	return out
}

func onCancel(ctx context.Context, f func() int) int {
	out := make(chan int, 1)
	context.AfterFunc(ctx, func() { close(out) }) // want "panics"
	go func() { out <- f() }()
	return <-out
}

func feeder(ctx context.Context, xs []int, use func(int)) {
	in := make(chan int)
	defer close(in)
	go func() {
		for x := range in {
			use(x)
		}
	}()
	for _, x := range xs {
		select {
		case in <- x:
		case <-ctx.Done():
			return
		}
	}
}

type inbox struct{ mail chan string }

func (b *inbox) post(s string) { b.mail <- s }

func (b *inbox) serve(ctx context.Context, use func(string)) {
	for {
		select {
		case s := <-b.mail:
			use(s)
		case <-ctx.Done():
			close(b.mail) // want "panics"
			return
		}
	}
}

type hub struct {
	mu      sync.Mutex
	pending map[int]chan int
	guarded map[int]chan int
}

func (h *hub) deliver(id int) {
	h.mu.Lock()
	ch := h.pending[id]
	h.mu.Unlock()
	ch <- 1
}

func (h *hub) deliverGuarded(id int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.guarded[id] <- 1
}

func (h *hub) wait(ctx context.Context, id int) {
	loose, safe := make(chan int, 1), make(chan int, 1)
	h.pending[id], h.guarded[id] = loose, safe
	select {
	case <-loose:
	case <-safe:
	case <-ctx.Done():
		h.mu.Lock()
		delete(h.guarded, id)
		close(safe)
		close(loose) // want "panics"
		h.mu.Unlock()
	}
}

func joinedOutOfSight(ctx context.Context, start func(func()) chan struct{}) {
	out := make(chan int, 1)
	defer close(out)
	done := start(func() { out <- 1 })
	select {
	case <-out:
	case <-ctx.Done():
	}
	<-done
}

type listener struct{ events chan int }

// add is called with the lock held.
func (l *listener) add() { l.events <- 1 }

func (h *hub) stop(ctx context.Context, l *listener) {
	<-l.events
	<-ctx.Done()
	h.mu.Lock()
	defer h.mu.Unlock()
	close(l.events)
}

func (h *hub) shut(ch chan int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(ch)
}

func (h *hub) calleesProtocol(ctx context.Context, whileOpen func() bool) {
	ch := make(chan int, 1)
	go func() {
		if whileOpen() {
			ch <- 1
		}
	}()
	<-ctx.Done()
	h.shut(ch)
}

func feed(ch chan int, idle chan struct{}) { go func() { ch <- 1; close(idle) }() }

func closeOnCancel(ctx context.Context, ch chan int) { go func() { <-ctx.Done(); close(ch) }() }

func oneAfterTheOther(ctx context.Context) {
	ch, idle := make(chan int, 1), make(chan struct{})
	feed(ch, idle)
	<-idle
	closeOnCancel(ctx, ch)
}

func addsThemAllAtOnce(ctx context.Context, fs []func() int) {
	out := make(chan int)
	var wg sync.WaitGroup
	wg.Add(len(fs))
	for _, f := range fs {
		go func() { defer wg.Done(); out <- f() }()
		select {
		case <-out:
		case <-ctx.Done():
		}
	}
	wg.Wait()
	close(out)
}

type mailbox struct{ replies chan int }

func (m *mailbox) deliver(catch func(func())) { catch(func() { m.replies <- 1 }) }

func (m *mailbox) await(ctx context.Context) {
	defer close(m.replies)
	select {
	case <-m.replies:
	case <-ctx.Done():
	}
}
