package a

import (
	"context"
	"database/sql"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/pool"
)

func dial(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", "") }
func count(context.Context) (int, error)         { return 0, nil }
func hangUp(c net.Conn)                          { c.Close() }

func raced(ctx context.Context, fns []future.Func[net.Conn], get future.Func[*http.Response]) {
	future.Race(ctx, dial, dial)                                                               // want "Race drops the results"
	future.Any(ctx, fns...)                                                                    // want "Any drops"
	future.All(ctx, get, get)                                                                  // want "All drops"
	future.Fanout[net.Conn]{Limit: 2}.Any(ctx, dial, dial)                                     // want "Any drops"
	future.Fanout[net.Conn]{}.Race(ctx, fns...)                                                // want "Race drops"
	future.Map(ctx, []string{"a"}, 2, func(_ context.Context, name string) (*os.File, error) { // want "Map drops"
		return os.Open(name)
	})
}

func first[T any](ctx context.Context, fns ...future.Func[T]) (T, error) {
	return future.Any(ctx, fns...) // want "Any drops"
}

func throughGeneric(ctx context.Context) { first(ctx, dial, future.Timeout(time.Second, dial)) }

func spawned(ctx context.Context, s *future.Scope, p *pool.Pool) {
	t := future.Go(ctx, dial) // want "no discard hook"
	defer t.Stop()
	t.Await(ctx)
	future.Spawn(s, dial).Await(ctx) // want "no discard hook"
	pool.Submit(ctx, p, dial)        // want "no discard hook"
}

func setDropped(ctx context.Context) {
	set := future.NewSet[net.Conn](ctx)
	defer set.Close() // want "Close returns the results"
	set.Go(dial)
}

func setEmptied(ctx context.Context) {
	set := future.NewSet[net.Conn](ctx)
	defer func() {
		for _, r := range set.Close() {
			if r.Err == nil {
				r.Value.Close()
			}
		}
	}()
	numbers := future.NewSet[int](ctx)
	defer numbers.Close()
}

func hedge() future.Fanout[net.Conn] { return future.Fanout[net.Conn]{Discard: hangUp} }

func hooked(ctx context.Context, given future.Fanout[net.Conn]) {
	hedge().Race(ctx, dial, dial)
	t := future.Go(ctx, dial).OnDiscard(hangUp)
	defer t.Stop()
	u := future.Go(ctx, dial)
	guard(u)
}

func guard(t *future.Task[net.Conn]) { t.OnDiscard(hangUp) }

func configuredElsewhere(ctx context.Context, given future.Fanout[net.Conn]) {
	given.Race(ctx, dial, dial)
}

func handedOn(ctx context.Context) *future.Task[net.Conn] { return future.Go(ctx, dial) }

func nothingIsDropped(ctx context.Context) {
	future.Race(ctx, count, count)
	future.Settle(ctx, dial, dial)
	future.Go(ctx, dial).Await(context.Background())
}

func alreadyOpen(ctx context.Context, a, b *sql.DB) (*sql.DB, error) {
	return future.Any(ctx,
		func(ctx context.Context) (*sql.DB, error) { return a, a.PingContext(ctx) },
		func(ctx context.Context) (*sql.DB, error) { return b, b.PingContext(ctx) },
	)
}
