package cancel_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/internal/await"
	"github.com/belay/belay/internal/waittest"
	"github.com/belay/belay/testutil"
)

// testSite differs from the sites that "belay test" adds to this package.
var testSite = await.SiteKey{BelaySite: "a.go:1"}

// A countingContext counts the calls to its methods.
type countingContext struct {
	context.Context
	calls     *atomic.Int64 // to Deadline, Done and Err
	observers atomic.Int64  // lookups of await.ObserverKey
	sites     atomic.Int64  // lookups of testSite
}

func (c *countingContext) Deadline() (time.Time, bool) { c.calls.Add(1); return c.Context.Deadline() }
func (c *countingContext) Done() <-chan struct{}       { c.calls.Add(1); return c.Context.Done() }
func (c *countingContext) Err() error                  { c.calls.Add(1); return c.Context.Err() }

func (c *countingContext) Value(key any) any {
	switch key {
	case await.ObserverKey{}:
		c.observers.Add(1)
	case testSite:
		c.sites.Add(1)
	}
	return c.Context.Value(key)
}

// merge returns a merge that is stopped when the test ends.
func merge(t testing.TB, ctx context.Context, others ...context.Context) context.Context {
	ctx, stop := cancel.Merge(ctx, others...)
	t.Cleanup(stop)
	return ctx
}

func withValue(ctx context.Context) context.Context { return context.WithValue(ctx, key("k"), 1) }

// nestings are ways to merge a context with others and with itself.
var nestings = map[string]func(t testing.TB, ctx context.Context) context.Context{
	"first":       func(t testing.TB, ctx context.Context) context.Context { return merge(t, ctx, t.Context()) },
	"last":        func(t testing.TB, ctx context.Context) context.Context { return merge(t, t.Context(), ctx) },
	"itself":      func(t testing.TB, ctx context.Context) context.Context { return merge(t, ctx, ctx) },
	"value child": func(t testing.TB, ctx context.Context) context.Context { return merge(t, ctx, withValue(ctx)) },
	"token child": func(t testing.TB, ctx context.Context) context.Context { return merge(t, cancel.NewToken(ctx), ctx) },
	"diamond": func(t testing.TB, ctx context.Context) context.Context {
		return merge(t, merge(t, t.Context(), ctx), withValue(merge(t, ctx, t.Context())))
	},
}

func TestNestedMergesAskEachContextOnce(t *testing.T) {
	const depth = 16
	for name, nest := range nestings {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			token := cancel.NewToken(t.Context())
			root := &countingContext{Context: token, calls: &calls}
			ctx := merge(t, root)
			for range depth {
				ctx = nest(t, ctx)
			}
			assert.Less(t, calls.Load(), int64(4*depth), "calls to build the merges")

			for method, call := range map[string]func(){
				"Err":      func() { _ = ctx.Err() },
				"Done":     func() { ctx.Done() },
				"Deadline": func() { ctx.Deadline() },
			} {
				calls.Store(0)
				call()
				assert.LessOrEqual(t, calls.Load(), int64(1), method)
			}
			root.observers.Store(0)
			ctx.Value(await.ObserverKey{})
			assert.LessOrEqual(t, root.observers.Load(), int64(1))
			ctx.Value(testSite)
			assert.Equal(t, int64(1), root.sites.Load())
		})
	}
}

func TestAChainOfMergesIsBuiltAndStoppedInLinearTime(t *testing.T) {
	const length = 200
	for _, chainFirst := range []bool{true, false} {
		var (
			calls atomic.Int64
			stops []context.CancelFunc
		)
		chain := t.Context()
		for range length {
			a, b := chain, context.Context(&countingContext{Context: t.Context(), calls: &calls})
			if !chainFirst {
				a, b = b, a
			}
			next, stop := cancel.Merge(a, b)
			chain, stops = next, append(stops, stop)
		}
		assert.NoError(t, chain.Err())
		for _, stop := range slices.Backward(stops) {
			stop()
		}
		assert.Less(t, calls.Load(), int64(20*length))
	}
}

func TestNestedMergesNeverLagBehindAParent(t *testing.T) {
	for name, nest := range nestings {
		for range 100 {
			token := cancel.NewToken(t.Context())
			ctx := nest(t, nest(t, nest(t, token)))
			var wg sync.WaitGroup
			wg.Go(func() { _ = ctx.Err() }) // a scan that overlaps the cancel must not hide it
			token.Cancel(waittest.ErrCause)
			assert.ErrorIs(t, cancel.Check(ctx), waittest.ErrCause, name)
			wg.Wait()
		}
	}
}

func TestAMergeBehindWithoutCancelIsNotAParent(t *testing.T) {
	inner, stop := cancel.Merge(t.Context())
	inner.Done()
	outer := merge(t, context.WithoutCancel(inner))
	stop()
	assert.NoError(t, outer.Err())
}

func TestASiteReachesEveryMergedContextOnce(t *testing.T) {
	var parents [4]*countingContext
	for i := range parents {
		parents[i] = &countingContext{Context: t.Context(), calls: new(atomic.Int64)}
	}
	a, b, c, d := parents[0], parents[1], parents[2], parents[3]
	uncomparable := struct {
		context.Context
		tags []string
	}{Context: d}
	merge(t, merge(t, a, b), merge(t, b, c), a, uncomparable).Value(testSite)
	for i, p := range parents {
		assert.Equal(t, int64(1), p.sites.Load(), "parent %d", i)
	}
}

func TestTheExplorerFindsEachAwaitPointUnderAMergeOnce(t *testing.T) {
	canceledRuns := func(derive func(testing.TB, context.Context) context.Context) (n int) {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			derived := derive(t, derive(t, ctx))
			derived.Value(testSite)
			if cancel.Sleep(derived, time.Second) != nil {
				n++
			}
		})
		return n
	}
	want := canceledRuns(func(_ testing.TB, ctx context.Context) context.Context { return ctx })
	assert.GreaterOrEqual(t, want, 2)
	for name, nest := range nestings {
		assert.Equal(t, want, canceledRuns(nest), name)
	}
}

func TestAContextDerivedFromAMergeSeesTheExplorersCancelAtOnce(t *testing.T) {
	for name, check := range map[string]func(context.Context) error{
		"a call of Belay": cancel.Check,
		"a rewritten site": func(ctx context.Context) error {
			ctx.Value(testSite)
			return ctx.Err()
		},
	} {
		testutil.Explore(t, func(t testing.TB, ctx context.Context) {
			derived := ctx
			for range 2 {
				merged, stop := cancel.Merge(t.Context(), derived)
				t.Cleanup(stop)
				derived, stop = context.WithTimeout(merged, time.Hour)
				t.Cleanup(stop)
			}
			err := check(derived)
			assert.Equal(t, context.Cause(ctx) != nil, err != nil, name)
		})
	}
}
