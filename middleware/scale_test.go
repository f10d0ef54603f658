package middleware_test

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/middleware"
)

// These are the limits on finished nested calls that the package documents.
const (
	rememberedFirst = 64
	remembered      = rememberedFirst + 256
)

func TestFinishedNestedRunsAreNotKept(t *testing.T) {
	type key struct{}
	for name, tc := range map[string]struct {
		use  func(context.Context)
		kept int
	}{
		"Err":  {func(ctx context.Context) { _ = ctx.Err() }, 0},
		"Done": {func(ctx context.Context) { ctx.Done() }, remembered},
		"derived": {func(ctx context.Context) {
			_, stop := context.WithTimeout(ctx, time.Hour)
			stop()
		}, remembered},
	} {
		perMessage := middleware.Compose(middleware.Compose(named("a")), last(func(ctx context.Context) error {
			tc.use(ctx)
			return nil
		}))
		_, err := run(t.Context(), func(ctx context.Context, tr *trace, _ next) error {
			var messages []weak.Pointer[[64]byte]
			for range 4 * remembered {
				message := new([64]byte)
				messages = append(messages, weak.Make(message))
				require.NoError(t, perMessage(context.WithValue(ctx, key{}, message), tr, nil))
			}
			runtime.GC()
			kept := slices.DeleteFunc(messages, func(p weak.Pointer[[64]byte]) bool { return p.Value() == nil })
			assert.Len(t, kept, tc.kept, name)
			return nil
		})
		require.NoError(t, err)
	}
}

// nestedContext makes a nested call under ctx, and returns its layer's context.
// That context has no parent that could end it.
func nestedContext(t *testing.T, ctx context.Context, tr *trace) (inner context.Context) {
	require.NoError(t, middleware.Compose(last(func(ctx context.Context) error {
		inner = ctx
		return nil
	}))(context.WithoutCancel(ctx), tr, nil))
	return inner
}

func TestTheFirstAndLatestWatchedRunsStayLive(t *testing.T) {
	var unwatched context.Context
	var watched []context.Context
	_, err := run(t.Context(), func(ctx context.Context, tr *trace, _ next) error {
		unwatched = nestedContext(t, ctx, tr)
		for range remembered + 1 {
			inner := nestedContext(t, ctx, tr)
			inner.Done()
			watched = append(watched, inner)
		}
		for i, inner := range watched {
			assert.Equal(t, i == rememberedFirst, inner.Err() != nil, "call %d", i)
		}
		assert.ErrorContains(t, context.Cause(watched[rememberedFirst]), "too many finished nested calls")
		return unwatched.Err()
	})
	require.NoError(t, err)
	for _, ctx := range append(watched, unwatched) {
		<-ctx.Done()
		assert.Equal(t, context.Canceled, ctx.Err())
	}
}

func TestCanceledRunsDoNotDisplaceLiveOnes(t *testing.T) {
	perMessage := middleware.Compose(last(func(ctx context.Context) error {
		ctx.Done()
		return nil
	}))
	_, err := run(t.Context(), func(ctx context.Context, tr *trace, _ next) error {
		serveMessages := func() {
			for range 2 * remembered {
				limited, stop := context.WithTimeout(ctx, time.Hour)
				require.NoError(t, perMessage(limited, tr, nil))
				stop()
			}
		}
		serveMessages()
		subscription := nestedContext(t, ctx, tr)
		subscription.Done()
		serveMessages()
		return subscription.Err()
	})
	require.NoError(t, err)
}

func TestAValueThatCannotBeComparedDoesNotNest(t *testing.T) {
	type value struct{ _ [0]struct{ _ []int } }
	var inner context.Context
	nested := middleware.Compose(func(ctx context.Context, _ value, _ next) error {
		inner = ctx
		return nil
	})
	outer := middleware.Compose(func(ctx context.Context, v value, _ next) error {
		require.NoError(t, nested(ctx, v, nil))
		return inner.Err()
	})
	assert.Equal(t, context.Canceled, outer(t.Context(), value{}, nil))
}

func TestDoneRacingTheOuterReturnIsClosed(t *testing.T) {
	var wg sync.WaitGroup
	for range 500 {
		_, err := run(t.Context(), func(ctx context.Context, tr *trace, _ next) error {
			inner := nestedContext(t, nestedContext(t, ctx, tr), tr)
			wg.Go(func() { <-inner.Done() })
			return nil
		})
		require.NoError(t, err)
	}
	wg.Wait()
}

// A countingContext counts the calls that pass through it.
type countingContext struct {
	context.Context
	calls *int
}

func (c countingContext) Err() error {
	*c.calls++
	return c.Context.Err()
}

func (c countingContext) Value(key any) any {
	*c.calls++
	return c.Context.Value(key)
}

func TestLongChainTakesLinearWork(t *testing.T) {
	fold := func(combine func(chain, f layer) layer) func([]layer) layer {
		return func(fs []layer) layer {
			chain := middleware.Compose[*trace]()
			for _, f := range fs {
				chain = combine(chain, f)
			}
			return chain
		}
	}
	for name, build := range map[string]func([]layer) layer{
		"flat":       func(fs []layer) layer { return middleware.Compose(fs...) },
		"left fold":  fold(func(chain, f layer) layer { return middleware.Compose(chain, f) }),
		"right fold": fold(func(chain, f layer) layer { return middleware.Compose(f, chain) }),
	} {
		count := func(layers int) (calls int) {
			counted := func(ctx context.Context, _ *trace, next next) error { return next(countingContext{ctx, &calls}) }
			var innermost context.Context
			_, err := run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
				err := next(ctx)
				assert.NoError(t, innermost.Err(), "%s: a long chain keeps its contexts live", name)
				return err
			}, build(slices.Repeat([]layer{counted}, layers)), last(func(ctx context.Context) error {
				innermost = ctx
				return errBoom
			}))
			require.Same(t, errBoom, err)
			return calls
		}
		assert.Less(t, count(2000), 5*count(500), name)
	}
}
