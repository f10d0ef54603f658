package cases

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/belay/belay/audit/latewrite/testdata/lib"
)

func run(ctx context.Context, f func()) error {
	done := make(chan struct{})
	go func() { defer close(done); f() }()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func throughHelper(ctx context.Context, f func() int) (int, error) {
	var n int
	err := run(ctx, func() { n = f() }) // want "data race"
	return n, err
}

func onlyAfterSuccess(ctx context.Context, f func() int) (int, error) {
	var n int
	if err := run(ctx, func() { n = f() }); err != nil {
		return 0, err
	}
	return n, nil
}

func namedResult(ctx context.Context, f func() int) (n int, err error) {
	if err := run(ctx, func() { n = f() }); err != nil { // want "data race"
		return 0, err
	}
	return n, nil
}

type report struct {
	mu          sync.Mutex
	total, seen int
}

func (r *report) fill(f func() int) { r.total = f() } // want "data race"

func (r *report) field(ctx context.Context, f func() int) {
	if run(ctx, func() { r.fill(f) }) != nil {
		r.total = -1
	}
}

func (r *report) otherField(ctx context.Context, f func() int) {
	if run(ctx, func() { r.total = f() }) != nil {
		r.seen = -1
	}
}

func (r *report) locked(ctx context.Context, f func() int) int {
	run(ctx, func() { r.mu.Lock(); r.total = f(); r.mu.Unlock() })
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.total
}

func partial(fs []func() int, d time.Duration) []int {
	out := make([]int, len(fs))
	var wg sync.WaitGroup
	for i, f := range fs {
		wg.Go(func() { out[i] = f() }) // want "data race"
	}
	done := make(chan struct{})
	go func() { wg.Wait(); close(done) }()
	select {
	case <-done:
	case <-time.After(d):
	}
	return out
}

func joined(ctx context.Context, f func() int, halt func()) (n int) {
	done := make(chan struct{})
	go func() { n = f(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
		halt()
		<-done
	}
	return n
}

func render(w io.Writer) { fmt.Fprintln(w, "hello") }

func handler(w http.ResponseWriter, r *http.Request) {
	run(r.Context(), func() { render(w) }) // want "ResponseWriter"
}

func toldToStop(w http.ResponseWriter, r *http.Request) {
	quit := make(chan struct{})
	defer close(quit)
	go func() {
		for {
			select {
			case <-time.After(time.Second):
				w.Write(nil) // want "ResponseWriter"
			case <-quit:
				return
			}
		}
	}()
	<-r.Context().Done()
}

func stoppedAndJoined(w http.ResponseWriter, r *http.Request) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { w.Write(nil) })
	<-r.Context().Done()
}

type recorder struct {
	http.ResponseWriter
	status int
}

func wrapped(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		run(r.Context(), func() { next.ServeHTTP(&recorder{ResponseWriter: w}, r) }) // want "ResponseWriter"
	}
}

func buffered(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	if run(r.Context(), func() { render(&page) }) == nil {
		w.Write(page.Bytes())
	}
}

// The field belongs to the goroutine, which others wait for by their own means.
func (r *report) start(ctx context.Context, f func() int) {
	go func() { r.total = f() }()
	if ctx.Err() != nil {
		r.reset()
	}
}

func (r *report) reset() { r.seen, r.total = 0, 0 }

func anotherPackagesGoroutine(ctx context.Context) *lib.Writer {
	w := lib.Start()
	select {
	case <-w.Done:
	case <-ctx.Done():
	}
	return w
}

type receipt struct {
	signed context.Context
	sign   context.CancelFunc
	paid   bool
}

func NewReceipt(ctx context.Context) *receipt {
	r := &receipt{}
	r.signed, r.sign = context.WithCancel(ctx)
	return r
}

func (r *receipt) Settle() {
	r.paid = true // want "its parent can also end"
	r.sign()
}

func (r *receipt) Paid() bool {
	<-r.signed.Done()
	return r.paid
}

func onlyReads(ctx context.Context, id int) error {
	request := struct{ ID int }{id}
	done := make(chan error, 1)
	go func() { done <- json.NewEncoder(io.Discard).Encode(&request) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("request %d: %w", request.ID, ctx.Err())
	}
}

func fillsTheVariable(ctx context.Context, data []byte) error {
	var reply struct{ ID int }
	done := make(chan error, 1)
	go func() { done <- json.Unmarshal(data, &reply) }() // want "data race"
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("reply %d: %w", reply.ID, ctx.Err())
	}
}

func readsWhileTheStreamIsNamed(ctx context.Context, name string) string {
	s := &struct {
		io.ReadCloser
		name string
	}{name: name}
	done := make(chan struct{})
	go func() {
		defer close(done)
		io.ReadFull(s, make([]byte, 1))
	}()
	select {
	case <-done:
		return ""
	case <-ctx.Done():
		return s.name
	}
}

func bothCloseOnce(ctx context.Context, shut func(context.Context) error) error {
	var once sync.Once
	var err error
	closeOnce := func() error {
		once.Do(func() {
			select {
			case <-time.After(time.Second):
			default:
			}
			err = shut(context.Background())
		})
		return err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		closeOnce()
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return closeOnce()
	}
}
