package middleware_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/middleware"
)

type (
	trace []string
	layer = middleware.Func[*trace]
	next  = middleware.Next
)

var errBoom = errors.New("boom")

func (t *trace) add(s string) { *t = append(*t, s) }

func named(name string) layer {
	return func(ctx context.Context, t *trace, next next) error {
		t.add(name + ">")
		defer t.add("<" + name)
		return next(ctx)
	}
}

// last makes a layer that does not call next.
func last(fn func(context.Context) error) layer {
	return func(ctx context.Context, _ *trace, _ next) error { return fn(ctx) }
}

func run(ctx context.Context, fs ...layer) (trace, error) {
	var t trace
	err := middleware.Compose(fs...)(ctx, &t, nil)
	return t, err
}

func TestEachLayerRunsInsideTheOneBefore(t *testing.T) {
	var got trace
	err := middleware.Compose(named("a"), named("b"))(t.Context(), &got, func(context.Context) error {
		got.add("core")
		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, trace{"a>", "b>", "core", "<b", "<a"}, got)
}

func TestEmptyChainCallsItsNext(t *testing.T) {
	empty := middleware.Compose[int]()
	require.NoError(t, empty(t.Context(), 0, nil))
	assert.Same(t, errBoom, empty(t.Context(), 0, func(context.Context) error { return errBoom }))
	assert.NoError(t, new(middleware.Stack[int]).Run(t.Context(), 0))
}

func TestAnyNestingEqualsTheFlatChain(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var flat []layer
		var build func(depth int) layer
		build = func(depth int) layer {
			switch kind := rapid.IntRange(0, 9).Draw(r, "kind"); {
			case kind < 4 && depth < 4:
				fs := make([]layer, rapid.IntRange(0, 4).Draw(r, "width"))
				for i := range fs {
					fs[i] = build(depth + 1)
				}
				return middleware.Compose(fs...)
			case kind == 9:
				flat = append(flat, last(func(context.Context) error { return errBoom }))
			default:
				flat = append(flat, named(fmt.Sprint(len(flat))))
			}
			return flat[len(flat)-1]
		}
		got, gotErr := run(t.Context(), build(0), build(0))
		want, wantErr := run(t.Context(), flat...)
		require.Equal(r, want, got)
		require.Equal(r, wantErr, gotErr)
	})
}

func TestErrorsFlowOutwardAndCanBeHandled(t *testing.T) {
	fail := last(func(context.Context) error { return errBoom })
	got, err := run(t.Context(), named("a"), fail, named("never"))
	assert.Same(t, errBoom, err)
	assert.Equal(t, trace{"a>", "<a"}, got)

	_, err = run(t.Context(), func(ctx context.Context, _ *trace, next next) error {
		assert.Same(t, errBoom, next(ctx))
		return nil
	}, fail)
	assert.NoError(t, err)
}

func TestPanicUnwindsUnchanged(t *testing.T) {
	var got trace
	chain := middleware.Compose(named("a"), last(func(context.Context) error { panic("boom") }))
	assert.PanicsWithValue(t, "boom", func() { _ = chain(t.Context(), &got, nil) })
	assert.Equal(t, trace{"a>", "<a"}, got)
}

func TestTenLayersStartNoGoroutine(t *testing.T) {
	before := runtime.NumGoroutine()
	derive := func(ctx context.Context, _ *trace, next next) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		return next(ctx)
	}
	_, err := run(t.Context(), append(slices.Repeat([]layer{derive}, 10), last(func(context.Context) error {
		assert.LessOrEqual(t, runtime.NumGoroutine(), before)
		assert.Contains(t, string(debug.Stack()), "testing.tRunner")
		return errBoom
	}))...)
	assert.Same(t, errBoom, err)
}

func TestComposeCopiesItsArguments(t *testing.T) {
	fs := []layer{named("a")}
	chain := middleware.Compose(fs...)
	fs[0] = named("b")
	got, _ := run(t.Context(), chain)
	assert.Equal(t, trace{"a>", "<a"}, got)
}

func TestNilLayerPanicsAtTheCall(t *testing.T) {
	assert.PanicsWithValue(t, "middleware.Compose: a middleware is nil", func() { middleware.Compose(named("a"), nil) })

	var s middleware.Stack[*trace]
	assert.PanicsWithValue(t, "middleware.Stack.Use: a middleware is nil", func() { s.Use(named("a"), nil) })
	var got trace
	require.NoError(t, s.Run(t.Context(), &got))
	assert.Empty(t, got)
}

func TestRunKeepsTheChainThatItStartedWith(t *testing.T) {
	var s middleware.Stack[*trace]
	s.Use(func(ctx context.Context, _ *trace, next next) error {
		s.Use(named("new"))
		return next(ctx)
	})
	var first, second trace
	require.NoError(t, s.Run(t.Context(), &first))
	require.NoError(t, s.Run(t.Context(), &second))
	assert.Empty(t, first)
	assert.Equal(t, trace{"new>", "<new"}, second)
}

func TestUseIsAtomicAndSafeWhileServing(t *testing.T) {
	var s middleware.Stack[*trace]
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 25 {
				s.Use(named("a"), named("b"))
				var got trace
				assert.NoError(t, s.Run(t.Context(), &got))
				n := len(got) / 4
				assert.Equal(t, strings.Repeat("a>b>", n)+strings.Repeat("<b<a", n), strings.Join(got, ""))
			}
		})
	}
	wg.Wait()
	var got trace
	require.NoError(t, s.Run(t.Context(), &got))
	assert.Len(t, got, 400)
}

func BenchmarkTenLayers(b *testing.B) {
	pass := func(ctx context.Context, _ int, next next) error { return next(ctx) }
	chain := middleware.Compose(slices.Repeat([]middleware.Func[int]{pass}, 10)...)
	b.ReportAllocs()
	for b.Loop() {
		_ = chain(b.Context(), 0, nil)
	}
}
