package a

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/belay/belay/audit/heldslot/testdata/lib"
	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
	"github.com/belay/belay/stream"
)

var p = pool.New(pool.Config{})

func direct(ctx context.Context, conn net.Conn, db *sql.DB, r *stream.Reader) {
	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
		time.Sleep(time.Second)        // want "this sleep holds the job's slot"
		cancel.Sleep(ctx, time.Second) // want "this sleep"
		http.Get("")                   // want "this network wait holds"
		net.Dial("tcp", "")            // want "network wait"
		db.ExecContext(ctx, "")        // want "network wait"
		r.ReadLine(ctx)                // want "network wait"
		io.ReadAll(conn)               // want "network wait"
		select {
		case <-time.After(time.Second): // want "this sleep"
		case <-ctx.Done():
		}
		return conn.Read(nil) // want "network wait"
	})
}

type fetcher struct{ client *http.Client }

func (f *fetcher) get(ctx context.Context) (int, error) {
	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, "", nil)
	_, err := f.client.Do(req)
	return 0, err
}

func (f *fetcher) job(ctx context.Context) error {
	_, err := f.get(ctx) // want "network wait"
	return err
}

func submit[T any](ctx context.Context, fn future.Func[T]) {
	pool.Submit(ctx, p, future.Recover(fn))
}

func throughHelpers(ctx context.Context, f *fetcher) {
	submit(ctx, future.Void(f.job))
}

func fromAnotherPackage(ctx context.Context) {
	pool.Do(ctx, p, lib.Nap) // want "this sleep"
}

func innocent(ctx context.Context, f *fetcher, h http.Header) {
	time.Sleep(time.Second)
	pool.Do(ctx, p, func(ctx context.Context) (int, error) {
		pool.Blocking(ctx, f.get)
		pool.Blocking(ctx, func(ctx context.Context) (int, error) { return f.get(ctx) })
		go time.Sleep(time.Second)
		h.Get("")
		net.ParseIP("")
		io.ReadAll(strings.NewReader(""))
		return 0, nil
	})
}

// A pool with a fixed number of workers limits how many queries run at once.
func poolIsTheLimit(ctx context.Context, db *sql.DB) {
	limit, loop := pool.New(pool.Config{Workers: 8}), pool.New(pool.Config{Workers: 1})
	pool.Do(ctx, limit, func(ctx context.Context) (sql.Result, error) { return db.ExecContext(ctx, "") })
	pool.Do(ctx, loop, func(ctx context.Context) (sql.Result, error) { return db.ExecContext(ctx, "") }) // want "network wait"
}

func sleepsInline(ctx context.Context) (int, error) {
	return pool.Inline(ctx, p, func(context.Context) (int, error) {
		time.Sleep(time.Second) // want "this sleep holds"
		return 0, nil
	})
}

func goesByTheNumberOfWorkers(ctx context.Context, downloads *pool.Pool, given pool.Config) {
	n, config := runtime.NumCPU(), pool.Config{Workers: 20}
	pool.Do(ctx, pool.New(pool.Config{Workers: 2 * n}), lib.Nap) // want "this sleep"
	pool.Do(ctx, pool.New(config), lib.Nap)
	pool.Do(ctx, pool.New(given), lib.Nap)
	pool.Do(ctx, downloads, lib.Nap)
}
