package stream_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/belay/belay/cancel"
	"github.com/belay/belay/future"
	sel "github.com/belay/belay/select"
	"github.com/belay/belay/stream"
)

// A trackedValue records which hook should get it if it is discarded, and who did get it.
// Hooks are numbered from 1, and 0 means that no hook should.
type trackedValue struct {
	wantHook  int
	receivers []int // a hook's number, or consumed; guarded by the pipeline's mu
}

// consumed is the receiver of a value that was delivered, mapped or rejected, or that no
// stream took.
const consumed = -1

// A randomPipeline builds one random pipeline and tracks its values.
type randomPipeline struct {
	t                *rapid.T
	lifetime, intake context.Context
	undisturbed      bool // nothing fails, is canceled or is closed early
	hooks            int
	feeders          sync.WaitGroup

	mu       sync.Mutex
	values   []*trackedValue
	panicked bool
}

func (p *randomPipeline) draw(label string, low, high int) int {
	return rapid.IntRange(low, high).Draw(p.t, label)
}

func (p *randomPipeline) duration(label string, high int) time.Duration {
	return time.Duration(p.draw(label, 0, high)) * time.Second
}

func (p *randomPipeline) newValue(wantHook int) *trackedValue {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.values = append(p.values, &trackedValue{wantHook: wantHook})
	return p.values[len(p.values)-1]
}

func (p *randomPipeline) recordReceiver(receiver int, values ...*trackedValue) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, value := range values {
		value.receivers = append(value.receivers, receiver)
	}
}

// work returns a function that simulates user code. Its calls take various times and may
// ignore cancellation, and one of them may fail or panic.
func (p *randomPipeline) work() func(context.Context) error {
	delays := []time.Duration{p.duration("delay", 3), p.duration("delay", 3), 0}
	ignoresCancel, failsAt, panics := p.draw("ignores cancel", 0, 2) == 2, 40-p.draw("breaks", 0, 39), p.draw("panics", 0, 3) == 3
	calls := 0
	return func(ctx context.Context) error {
		p.mu.Lock()
		calls++
		delay, fails := delays[calls%len(delays)], calls == failsAt && !p.undisturbed
		p.panicked = p.panicked || fails && panics
		p.mu.Unlock()
		if fails && panics {
			panicWithErrFailed()
		}
		if ignoresCancel {
			ctx = context.WithoutCancel(ctx)
		}
		if err := cancel.Sleep(ctx, delay); err != nil || !fails {
			return err
		}
		return errFailed
	}
}

// A streamBuilder makes a stream. wantHook is the hook that should get the values that
// find no hook within that stream.
type streamBuilder[T any] func(wantHook int) *stream.Stream[T]

// maybeWithHook builds a stream, and perhaps gives it a hook.
func maybeWithHook[T any](p *randomPipeline, wantHook int, parts func(T) []*trackedValue, build streamBuilder[T]) *stream.Stream[T] {
	if p.draw("hook", 0, 2) != 0 {
		return build(wantHook)
	}
	p.hooks++
	hook := p.hooks
	return build(hook).OnDiscard(func(v T) { p.recordReceiver(hook, parts(v)...) })
}

// withRandomOperators builds a stream from base with random operators that keep its type.
func withRandomOperators[T any](p *randomPipeline, wantHook, depth int, parts func(T) []*trackedValue, base streamBuilder[T]) *stream.Stream[T] {
	input := func(wantHook int) *stream.Stream[T] { return withRandomOperators(p, wantHook, depth-1, parts, base) }
	return maybeWithHook(p, wantHook, parts, func(wantHook int) *stream.Stream[T] {
		switch p.draw("operator", 0, 3*min(depth, 1)) {
		case 1:
			seen, every := 0, p.draw("rejects every", 2, 5)
			return stream.Filter(input(wantHook), func(v T) bool {
				if seen++; seen%every == 0 {
					p.recordReceiver(consumed, parts(v)...)
				}
				return seen%every != 0
			})
		case 2:
			return stream.Until(p.intake, input(wantHook))
		case 3:
			return stream.Merge(input(wantHook), input(wantHook))
		}
		return base(wantHook)
	})
}

func withRandomMap[T any](p *randomPipeline, wantHook int, parts func(T) []*trackedValue, in *stream.Stream[T]) *stream.Stream[*trackedValue] {
	mapOf, work := stream.Map[T, *trackedValue], p.work()
	if p.draw("unordered", 0, 1) == 1 {
		mapOf = stream.MapUnordered[T, *trackedValue]
	}
	return mapOf(p.lifetime, in, p.draw("workers", 1, 4), func(ctx context.Context, v T) (*trackedValue, error) {
		if err := work(ctx); err != nil {
			return nil, err
		}
		p.recordReceiver(consumed, parts(v)...)
		return p.newValue(wantHook), nil
	})
}

func partsOfValue(value *trackedValue) []*trackedValue         { return []*trackedValue{value} }
func partsOfBatch(batch []*trackedValue) []*trackedValue       { return batch }
func partsOfBatches(batches [][]*trackedValue) []*trackedValue { return slices.Concat(batches...) }

func (p *randomPipeline) singles(wantHook, maps int) *stream.Stream[*trackedValue] {
	return withRandomOperators(p, wantHook, 2, partsOfValue, func(wantHook int) *stream.Stream[*trackedValue] {
		switch p.draw("map over", 0, 3*min(maps, 1)) {
		case 1:
			return withRandomMap(p, wantHook, partsOfValue, p.singles(0, maps-1))
		case 2:
			return withRandomMap(p, wantHook, partsOfBatch, p.batches(0, maps-1))
		case 3:
			return withRandomMap(p, wantHook, partsOfBatches, maybeWithHook(p, 0, partsOfBatches, func(wantHook int) *stream.Stream[[][]*trackedValue] {
				return stream.Batch(p.batches(wantHook, maps-1), 2, p.duration("wait", 3))
			}))
		}
		return p.source(wantHook)
	})
}

func (p *randomPipeline) batches(wantHook, maps int) *stream.Stream[[]*trackedValue] {
	return withRandomOperators(p, wantHook, 1, partsOfBatch, func(wantHook int) *stream.Stream[[]*trackedValue] {
		return stream.Batch(p.singles(wantHook, maps), p.draw("size", 1, 4), p.duration("wait", 3))
	})
}

func (p *randomPipeline) source(wantHook int) *stream.Stream[*trackedValue] {
	left := 20 - p.draw("shorter", 0, 20)
	switch p.draw("source", 0, 2) {
	case 1:
		return stream.FromSeq(func(yield func(*trackedValue) bool) {
			for left > 0 && yield(p.newValue(wantHook)) {
				left--
			}
		})
	case 2:
		ch, pause := make(chan *trackedValue), p.duration("pause", 2)
		p.feeders.Go(func() {
			defer close(ch)
			for range left {
				time.Sleep(pause)
				value := p.newValue(wantHook)
				select {
				case ch <- value:
				case <-p.lifetime.Done():
					p.recordReceiver(consumed, value)
				}
			}
		})
		return stream.FromChan(ch)
	}
	work := p.work()
	return stream.New(p.lifetime, func(ctx context.Context) (*trackedValue, error) {
		if left == 0 {
			return nil, io.EOF
		}
		if err := work(ctx); err != nil {
			return nil, err
		}
		left--
		return p.newValue(wantHook), nil
	})
}

// consumeAll pulls s to its end, by Next and by select, and cancels many of the pulls.
// Unless the pipeline is undisturbed, it also cancels or closes s at a random moment. It
// returns how many values Close reported, and how many panics were passed on.
func consumeAll[T any](p *randomPipeline, s *stream.Stream[T], parts func(T) []*trackedValue, disruptions ...func()) (unhooked, panics int) {
	catch := func(call func()) {
		_, err := future.Recover(future.Void(func(context.Context) error { call(); return nil }))(context.Background())
		if errors.Is(err, errFailed) {
			p.mu.Lock()
			defer p.mu.Unlock()
			panics++
		} else if err != nil {
			panic(err)
		}
	}
	closeIt := func() { catch(func() { _ = s.Close() }) }
	var disruptor sync.WaitGroup
	if !p.undisturbed {
		disrupt, at := rapid.SampledFrom(append(disruptions, closeIt)).Draw(p.t, "disruption"), p.duration("at", 20)
		disruptor.Go(func() { time.Sleep(at); disrupt() })
	}
	receive := func(v T, err error) error {
		if err == nil {
			p.recordReceiver(consumed, parts(v)...)
		}
		return err
	}
	timeouts := []time.Duration{p.duration("timeout", 2), p.duration("timeout", 2), 4 * time.Second}
	selectsEvery, pause := p.draw("selects every", 1, 4), p.duration("pause", 2)
	for i := 1; !s.Exhausted(); i++ {
		require.Less(p.t, i, 100_000, "the stream does not end")
		ctx, stop := context.WithTimeout(context.Background(), timeouts[i%len(timeouts)])
		if i%selectsEvery == 0 {
			catch(func() { _ = sel.Select(ctx, sel.On(s, receive)) })
		} else {
			catch(func() { _ = receive(s.Next(ctx)) })
		}
		stop()
		time.Sleep(pause)
	}
	closeIt()
	disruptor.Wait()
	if err := s.Close(); err != nil {
		var lost *stream.DiscardError
		require.ErrorAs(p.t, err, &lost)
		unhooked = lost.Count
	}
	return unhooked, panics
}

func checkRandomPipeline(t *rapid.T) {
	lifetime, endLifetime := context.WithCancel(context.Background())
	defer endLifetime()
	intake, endIntake := context.WithCancel(context.Background())
	defer endIntake()
	p := &randomPipeline{t: t, lifetime: lifetime, intake: intake}
	p.undisturbed = p.draw("undisturbed", 0, 4) == 4

	var unhooked, panics int
	if p.draw("batched", 0, 1) == 0 {
		unhooked, panics = consumeAll(p, p.singles(0, 2), partsOfValue, endLifetime, endIntake)
	} else {
		unhooked, panics = consumeAll(p, p.batches(0, 2), partsOfBatch, endLifetime, endIntake)
	}
	endLifetime()
	p.feeders.Wait()

	for _, value := range p.values {
		switch {
		case slices.Equal(value.receivers, []int{consumed}):
		case p.undisturbed:
			t.Fatalf("nothing went wrong, yet a value had the receivers %v", value.receivers)
		case value.wantHook == 0 && len(value.receivers) == 0:
			unhooked--
		case !slices.Equal(value.receivers, []int{value.wantHook}):
			t.Fatalf("a value meant for hook %d had the receivers %v", value.wantHook, value.receivers)
		}
	}
	require.Zero(t, unhooked, "DiscardError.Count less the values that reached no hook")
	require.Equal(t, p.panicked, panics > 0, "a panic is passed on")
	require.LessOrEqual(t, panics, 1, "and only once")
}

// The seed is fixed. For a longer search, pass -rapid.seed and -rapid.checks.
func TestRandomPipelinesAccountForEveryValueExactlyOnce(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
		}
	}
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, checkRandomPipeline) })
}
