package stream_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/stream"
)

type (
	queueCall struct {
		op string
		v  int
	}
	queueReturn struct {
		v   int
		err error
	}
	queueState struct {
		values  string // a byte each, so that states compare with ==
		permits int
		closed  bool
	}
)

var errQueueNotReady = errors.New("the poll took nothing")

// queueModel is the queue as one goroutine would see it. A canceled call is
// allowed in every state and changes none, so any effect that it had makes some
// other call of the history impossible.
func queueModel(capacity int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return queueState{} },
		Step: func(state, input, output any) (bool, any) {
			s, call, got := state.(queueState), input.(queueCall), output.(queueReturn)
			if errors.Is(got.err, context.DeadlineExceeded) {
				return true, s
			}
			var want queueReturn
			switch call.op {
			case "Send", "TrySend", "Reserve", "Permits":
				switch {
				case s.closed:
					want.err = stream.ErrClosed
				case len(s.values)+s.permits == capacity && call.op == "TrySend":
					want.err = stream.ErrFull
				case len(s.values)+s.permits == capacity:
					want.err = errQueueNotReady // which a call that waits never returns
				case call.op == "Send" || call.op == "TrySend":
					s.values += string(rune(call.v))
				default:
					s.permits++
				}
			case "Next", "Poll":
				switch {
				case s.values != "":
					want.v, s.values = int(s.values[0]), s.values[1:]
				case s.closed && s.permits == 0:
					want.err = io.EOF
				default:
					want.err = errQueueNotReady
				}
			case "Permit.Send":
				s.values += string(rune(call.v))
				s.permits--
			case "Permit.Release":
				s.permits--
			case "Len":
				want.v = len(s.values)
			case "Close":
				s.closed = true
			}
			return got == want, s
		},
	}
}

// A queueClient makes random calls and records them.
type queueClient struct {
	q       *stream.Queue[int]
	clock   *atomic.Int64
	permit  *stream.Permit[int]
	history []porcupine.Operation
}

func (c *queueClient) record(ctx context.Context, op string, v int) {
	start := c.clock.Add(1)
	runtime.Gosched() // so that calls overlap even on one CPU
	got := c.call(ctx, op, v)
	c.history = append(c.history, porcupine.Operation{Call: start, Input: queueCall{op, v}, Output: got, Return: c.clock.Add(1)})
}

func (c *queueClient) call(ctx context.Context, op string, v int) (got queueReturn) {
	var wait <-chan struct{}
	switch op {
	case "Send":
		got.err = c.q.Send(ctx, v)
	case "TrySend":
		got.err = c.q.TrySend(v)
	case "Reserve":
		c.permit, got.err = c.q.Reserve(ctx)
	case "Permits":
		c.permit, wait, got.err = c.q.Permits().Poll()
	case "Next":
		got.v, got.err = c.q.Next(ctx)
	case "Poll":
		got.v, wait, got.err = c.q.Poll()
	case "Permit.Send":
		c.permit.Send(v)
		c.permit = nil
	case "Permit.Release":
		c.permit.Release()
		c.permit = nil
	case "Len":
		got.v = c.q.Len()
	case "Close":
		c.q.Close()
	}
	if wait != nil {
		got.err = errQueueNotReady
	}
	return got
}

// run uses so few different timeouts that cancellations keep racing handovers.
func (c *queueClient) run(ctx context.Context, random *rand.Rand, first, calls int) {
	for i := 0; i < calls || c.permit != nil; i++ {
		ops := []string{"Send", "Send", "TrySend", "Reserve", "Permits", "Next", "Next", "Next", "Poll", "Len"}
		if c.permit != nil {
			ops = []string{"Permit.Send", "Permit.Release"}
		} else if random.IntN(80) == 0 {
			ops = []string{"Close"}
		}
		ctx, stop := context.WithTimeout(ctx, time.Duration(random.IntN(3))*time.Second)
		c.record(ctx, ops[random.IntN(len(ops))], first+i)
		stop()
		time.Sleep(time.Duration(random.IntN(2)) * time.Second)
	}
}

func TestQueueIsLinearizable(t *testing.T) {
	const clients, calls = 5, 20
	canceled := 0
	for seed := range uint64(300) {
		capacity := int(1 + seed%3)
		var history []porcupine.Operation
		synctest.Test(t, func(t *testing.T) {
			q, clock := stream.NewQueue[int](capacity), new(atomic.Int64)
			all := slices.Repeat([]queueClient{{q: q, clock: clock}}, clients)
			var wg sync.WaitGroup
			for i := range all {
				wg.Go(func() { all[i].run(t.Context(), rand.New(rand.NewPCG(seed, uint64(i))), 1+i*(calls+1), calls) })
			}
			wg.Wait()
			all[0].record(t.Context(), "Close", 0) // and see what is left, to the end
			for range capacity + 1 {
				all[0].record(t.Context(), "Poll", 0)
			}
			for _, c := range all {
				history = append(history, c.history...)
			}
		})
		require.True(t, porcupine.CheckOperations(queueModel(capacity), history), "seed %d: %v", seed, history)
		for _, op := range history {
			if errors.Is(op.Output.(queueReturn).err, context.DeadlineExceeded) {
				canceled++
			}
		}
	}
	assert.Greater(t, canceled, 1000)
}

func TestQueueModelCatchesACanceledSendThatTookEffect(t *testing.T) {
	assert.False(t, porcupine.CheckOperations(queueModel(1), []porcupine.Operation{
		{Call: 1, Input: queueCall{"Send", 7}, Output: queueReturn{err: context.DeadlineExceeded}, Return: 2},
		{Call: 3, Input: queueCall{op: "Next"}, Output: queueReturn{v: 7}, Return: 4},
	}))
}
