package future_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	"github.com/belay/belay/testutil"
)

func failLater(context.Context) (int, error) {
	time.Sleep(time.Second)
	return 0, errFirst
}

func failItem(ctx context.Context, fn future.Func[int]) error { return errorOf(fn(ctx)) }

func TestWhyNamesEveryWayInWhichAContextEnds(t *testing.T) {
	type (
		fn    = future.Func[int]
		scope = *future.Scope
	)
	const here = ` at \S+/why_test.go:\d+`
	inScope := func(end func(context.Context, scope)) func(context.Context, fn) {
		return func(ctx context.Context, victim fn) {
			s := future.NewScope(ctx, future.RecoverPanics())
			defer s.Close()
			future.Spawn(s, victim)
			end(ctx, s)
			time.Sleep(time.Minute)
		}
	}
	inRun := func(body func(scope) error) func(context.Context, fn) {
		return func(ctx context.Context, victim fn) {
			panicOf(func() {
				_ = future.Run(ctx, func(_ context.Context, s scope) error {
					s.Go(void(victim))
					return body(s)
				})
			})
		}
	}
	for _, c := range []struct {
		want string
		run  func(ctx context.Context, victim fn)
	}{
		{"task aborted" + here + ": first", func(ctx context.Context, v fn) { future.Go(ctx, v).Abort(errFirst) }},
		{"task aborted" + here, func(ctx context.Context, v fn) { future.Go(ctx, v).AbortHandle().Abort(nil) }},
		{"task stopped", func(ctx context.Context, v fn) { future.Go(ctx, v).Stop() }},
		{"task abandoned", func(ctx context.Context, v fn) { future.Go(ctx, v).Abandon() }},
		{"task returned", func(ctx context.Context, v fn) {
			future.Go(ctx, func(ctx context.Context) (*future.Task[int], error) { return future.Go(ctx, v), nil })
		}},
		{"scope canceled" + here, inScope(func(_ context.Context, s scope) { s.Cancel(nil) })},
		{"scope closed" + here + ": future: closed", inScope(func(_ context.Context, s scope) { _ = s.Close() })},
		{"scope shut down" + here + ": future: closed, after second", inScope(func(ctx context.Context, s scope) {
			_ = s.Shutdown(cancelAfter(ctx, 1, errSecond))
		})},
		{`task failed \(future_test.failLater\): first`, inScope(func(_ context.Context, s scope) { future.Spawn(s, failLater) })},
		{`task failed \(x\): first`, inScope(func(_ context.Context, s scope) { s.GoNamed("x", void(failLater)) })},
		{`task failed \(x\): first`, inScope(func(_ context.Context, s scope) {
			future.Spawn(s, future.Recover(future.Retry(future.Backoff{Attempts: 1}, future.Timeout(time.Hour, future.Named("x", failLater)))))
		})},
		{`task panicked \(x\): panic: first`, inRun(func(s scope) error { s.GoNamed("x", void(explode)); return nil })},
		{"body of Run failed: first", inRun(func(scope) error { return errFirst })},
		{"body of Run failed: panic: first", inRun(func(scope) error { panic(errFirst) })},
		{"scope finished", func(ctx context.Context, v fn) {
			_ = future.Run(ctx, func(ctx context.Context, _ scope) error { future.Go(ctx, v); return nil })
		}},
		{`task failed \(future_test.failItem\): first`, func(ctx context.Context, v fn) {
			_ = future.Each(ctx, slices.Values([]fn{v, failLater}), 2, failItem)
		}},
		{"race lost", func(ctx context.Context, v fn) { _, _ = future.Race(ctx, v, after(1, 1)) }},
		{"race lost", func(ctx context.Context, v fn) { _, _ = future.Any(ctx, v, after(1, 1)) }},
		{`task failed \(future_test.failLater\): first`, func(ctx context.Context, v fn) { _, _ = future.All(ctx, v, failLater) }},
		{`task panicked \(future_test.explode\): panic: first`, func(ctx context.Context, v fn) {
			panicOf(func() { future.Settle(ctx, v, explode) })
		}},
		{"set closed" + here + ": future: closed", func(ctx context.Context, v fn) {
			s := future.NewSet[int](ctx)
			s.Go(v)
			s.Close()
		}},
		{"timeout of 2s: context deadline exceeded", func(ctx context.Context, v fn) {
			_, _ = future.Timeout(time.Hour, future.Timeout(2*time.Second, future.Timeout(3*time.Second, v)))(ctx)
		}},
		{"second", func(ctx context.Context, v fn) { _, _ = future.Timeout(time.Hour, v)(cancelAfter(ctx, 1, errSecond)) }},
		{"call returned", func(ctx context.Context, v fn) {
			_, _ = future.Timeout(time.Hour, func(ctx context.Context) (*future.Task[int], error) { return future.Go(ctx, v), nil })(ctx)
		}},
		{"last caller left: context deadline exceeded, after timeout of 1s: context deadline exceeded", func(ctx context.Context, v fn) {
			_, _ = future.Timeout(time.Second, future.NewLazy(v).Await)(ctx)
		}},
	} {
		testutil.Run(t, func(t testing.TB, ctx context.Context) {
			reason := make(chan cancel.Reason)
			go c.run(ctx, func(ctx context.Context) (int, error) {
				<-ctx.Done()
				reason <- cancel.Why(ctx)
				return 0, ctx.Err()
			})
			assert.Regexp(t, "^"+c.want+"$", (<-reason).String())
			time.Sleep(time.Hour) // for run to return
		})
	}
}

func TestNamedAndGoNamedRefuseNilAndAClosedScope(t *testing.T) {
	s := future.NewScope(t.Context())
	assert.PanicsWithValue(t, "future.Named: fn is nil", func() { future.Named[int]("x", nil) })
	assert.PanicsWithValue(t, "future.Scope.GoNamed: fn is nil", func() { s.GoNamed("x", nil) })
	assert.NoError(t, s.Close())
	assert.False(t, s.GoNamed("x", void(mustNotRun(t))))
}
