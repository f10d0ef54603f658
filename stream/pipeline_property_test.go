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

// A pipeToken is a value that knows which hook is due to get it, and what became
// of it. Hooks have numbers from 1; 0 means that none is on its way.
type pipeToken struct {
	due   int
	fates []int // a hook's number, or pipeUsed; guarded by the world's mu
}

// pipeUsed is the fate of a value that was delivered, mapped or rejected, or that
// no stream took.
const pipeUsed = -1

// A pipeWorld builds one random pipeline and keeps its accounts.
type pipeWorld struct {
	t            *rapid.T
	life, intake context.Context
	calm         bool // nothing fails, is canceled or is closed early
	hooks        int
	feeders      sync.WaitGroup

	mu       sync.Mutex
	tokens   []*pipeToken
	panicked bool
}

func (w *pipeWorld) draw(label string, low, high int) int {
	return rapid.IntRange(low, high).Draw(w.t, label)
}

func (w *pipeWorld) duration(label string, high int) time.Duration {
	return time.Duration(w.draw(label, 0, high)) * time.Second
}

func (w *pipeWorld) mint(due int) *pipeToken {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tokens = append(w.tokens, &pipeToken{due: due})
	return w.tokens[len(w.tokens)-1]
}

func (w *pipeWorld) settle(fate int, tokens ...*pipeToken) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, token := range tokens {
		token.fates = append(token.fates, fate)
	}
}

// work returns the stand-in for a function's work. Its calls take various times,
// may be deaf to a cancel, and one of them may fail or panic.
func (w *pipeWorld) work() func(context.Context) error {
	delays := []time.Duration{w.duration("delay", 3), w.duration("delay", 3), 0}
	deaf, breaksAt, panics := w.draw("deaf", 0, 2) == 2, 40-w.draw("breaks", 0, 39), w.draw("panics", 0, 3) == 3
	calls := 0
	return func(ctx context.Context) error {
		w.mu.Lock()
		calls++
		delay, breaks := delays[calls%len(delays)], calls == breaksAt && !w.calm
		w.panicked = w.panicked || breaks && panics
		w.mu.Unlock()
		if breaks && panics {
			pipeBlowUp()
		}
		if deaf {
			ctx = context.WithoutCancel(ctx)
		}
		if err := cancel.Sleep(ctx, delay); err != nil || !breaks {
			return err
		}
		return errPipe
	}
}

// A pipeBuilder makes a stream, given the hook that is due to get the values that
// find none before the end of that stream.
type pipeBuilder[T any] func(due int) *stream.Stream[T]

// pipeHooked builds a stream, and perhaps gives it a hook.
func pipeHooked[T any](w *pipeWorld, due int, parts func(T) []*pipeToken, build pipeBuilder[T]) *stream.Stream[T] {
	if w.draw("hook", 0, 2) != 0 {
		return build(due)
	}
	w.hooks++
	hook := w.hooks
	return build(hook).OnDiscard(func(v T) { w.settle(hook, parts(v)...) })
}

// pipeReshaped builds a stream from base with random operators that keep its type.
func pipeReshaped[T any](w *pipeWorld, due, depth int, parts func(T) []*pipeToken, base pipeBuilder[T]) *stream.Stream[T] {
	input := func(due int) *stream.Stream[T] { return pipeReshaped(w, due, depth-1, parts, base) }
	return pipeHooked(w, due, parts, func(due int) *stream.Stream[T] {
		switch w.draw("operator", 0, 3*min(depth, 1)) {
		case 1:
			seen, every := 0, w.draw("rejects every", 2, 5)
			return stream.Filter(input(due), func(v T) bool {
				if seen++; seen%every == 0 {
					w.settle(pipeUsed, parts(v)...)
				}
				return seen%every != 0
			})
		case 2:
			return stream.Until(w.intake, input(due))
		case 3:
			return stream.Merge(input(due), input(due))
		}
		return base(due)
	})
}

func pipeMapped[T any](w *pipeWorld, due int, parts func(T) []*pipeToken, in *stream.Stream[T]) *stream.Stream[*pipeToken] {
	mapOf, work := stream.Map[T, *pipeToken], w.work()
	if w.draw("unordered", 0, 1) == 1 {
		mapOf = stream.MapUnordered[T, *pipeToken]
	}
	return mapOf(w.life, in, w.draw("workers", 1, 4), func(ctx context.Context, v T) (*pipeToken, error) {
		if err := work(ctx); err != nil {
			return nil, err
		}
		w.settle(pipeUsed, parts(v)...)
		return w.mint(due), nil
	})
}

func pipeOne(token *pipeToken) []*pipeToken           { return []*pipeToken{token} }
func pipeBatch(batch []*pipeToken) []*pipeToken       { return batch }
func pipeBatches(batches [][]*pipeToken) []*pipeToken { return slices.Concat(batches...) }

func (w *pipeWorld) singles(due, maps int) *stream.Stream[*pipeToken] {
	return pipeReshaped(w, due, 2, pipeOne, func(due int) *stream.Stream[*pipeToken] {
		switch w.draw("map over", 0, 3*min(maps, 1)) {
		case 1:
			return pipeMapped(w, due, pipeOne, w.singles(0, maps-1))
		case 2:
			return pipeMapped(w, due, pipeBatch, w.batches(0, maps-1))
		case 3:
			return pipeMapped(w, due, pipeBatches, pipeHooked(w, 0, pipeBatches, func(due int) *stream.Stream[[][]*pipeToken] {
				return stream.Batch(w.batches(due, maps-1), 2, w.duration("wait", 3))
			}))
		}
		return w.source(due)
	})
}

func (w *pipeWorld) batches(due, maps int) *stream.Stream[[]*pipeToken] {
	return pipeReshaped(w, due, 1, pipeBatch, func(due int) *stream.Stream[[]*pipeToken] {
		return stream.Batch(w.singles(due, maps), w.draw("size", 1, 4), w.duration("wait", 3))
	})
}

func (w *pipeWorld) source(due int) *stream.Stream[*pipeToken] {
	left := 20 - w.draw("shorter", 0, 20)
	switch w.draw("source", 0, 2) {
	case 1:
		return stream.FromSeq(func(yield func(*pipeToken) bool) {
			for left > 0 && yield(w.mint(due)) {
				left--
			}
		})
	case 2:
		ch, pause := make(chan *pipeToken), w.duration("pause", 2)
		w.feeders.Go(func() {
			defer close(ch)
			for range left {
				time.Sleep(pause)
				token := w.mint(due)
				select {
				case ch <- token:
				case <-w.life.Done():
					w.settle(pipeUsed, token)
				}
			}
		})
		return stream.FromChan(ch)
	}
	work := w.work()
	return stream.New(w.life, func(ctx context.Context) (*pipeToken, error) {
		if left == 0 {
			return nil, io.EOF
		}
		if err := work(ctx); err != nil {
			return nil, err
		}
		left--
		return w.mint(due), nil
	})
}

// pipeConsume pulls s to its end, by Next and by select, giving up many of the
// pulls. Unless the world is calm, s is also upset at a random moment. It returns
// how many values Close reported, and how many panics were passed on.
func pipeConsume[T any](w *pipeWorld, s *stream.Stream[T], parts func(T) []*pipeToken, upsets ...func()) (unhooked, panics int) {
	catch := func(call func()) {
		_, err := future.Recover(future.Void(func(context.Context) error { call(); return nil }))(context.Background())
		if errors.Is(err, errPipe) {
			w.mu.Lock()
			defer w.mu.Unlock()
			panics++
		} else if err != nil {
			panic(err)
		}
	}
	closeIt := func() { catch(func() { _ = s.Close() }) }
	var upsetter sync.WaitGroup
	if !w.calm {
		upset, at := rapid.SampledFrom(append(upsets, closeIt)).Draw(w.t, "upset"), w.duration("at", 20)
		upsetter.Go(func() { time.Sleep(at); upset() })
	}
	receive := func(v T, err error) error {
		if err == nil {
			w.settle(pipeUsed, parts(v)...)
		}
		return err
	}
	patience := []time.Duration{w.duration("patience", 2), w.duration("patience", 2), 4 * time.Second}
	selectsEvery, pause := w.draw("selects every", 1, 4), w.duration("pause", 2)
	for i := 1; !s.Exhausted(); i++ {
		require.Less(w.t, i, 100_000, "the stream does not end")
		ctx, stop := context.WithTimeout(context.Background(), patience[i%len(patience)])
		if i%selectsEvery == 0 {
			catch(func() { _ = sel.Select(ctx, sel.On(s, receive)) })
		} else {
			catch(func() { _ = receive(s.Next(ctx)) })
		}
		stop()
		time.Sleep(pause)
	}
	closeIt()
	upsetter.Wait()
	if err := s.Close(); err != nil {
		var lost *stream.DiscardError
		require.ErrorAs(w.t, err, &lost)
		unhooked = lost.Count
	}
	return unhooked, panics
}

func pipeAccountsForEveryValue(t *rapid.T) {
	life, endLife := context.WithCancel(context.Background())
	defer endLife()
	intake, endIntake := context.WithCancel(context.Background())
	defer endIntake()
	w := &pipeWorld{t: t, life: life, intake: intake}
	w.calm = w.draw("calm", 0, 4) == 4

	var unhooked, panics int
	if w.draw("batched", 0, 1) == 0 {
		unhooked, panics = pipeConsume(w, w.singles(0, 2), pipeOne, endLife, endIntake)
	} else {
		unhooked, panics = pipeConsume(w, w.batches(0, 2), pipeBatch, endLife, endIntake)
	}
	endLife()
	w.feeders.Wait()

	for _, token := range w.tokens {
		switch {
		case slices.Equal(token.fates, []int{pipeUsed}):
		case w.calm:
			t.Fatalf("nothing went wrong, yet a value had the fates %v", token.fates)
		case token.due == 0 && len(token.fates) == 0:
			unhooked--
		case !slices.Equal(token.fates, []int{token.due}):
			t.Fatalf("a value due to hook %d had the fates %v", token.due, token.fates)
		}
	}
	require.Zero(t, unhooked, "DiscardError.Count less the values that reached no hook")
	require.Equal(t, w.panicked, panics > 0, "a panic is passed on")
	require.LessOrEqual(t, panics, 1, "and only once")
}

// The seed is fixed. For a longer hunt, pass -rapid.seed and -rapid.checks.
func TestRandomPipelinesAccountForEveryValueExactlyOnce(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(value))
			t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
		}
	}
	rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, pipeAccountsForEveryValue) })
}
