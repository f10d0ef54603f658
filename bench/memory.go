package main

import (
	"context"
	"sync"

	"github.com/belay/belay/future"
)

// A weighing compares the memory that n of something hold.
type weighing struct {
	belay, peer probe
	n           int
	target      float64
}

func weighings() []weighing {
	return []weighing{
		{probe{"Memory of a parked task", parkedTasks}, probe{"goroutine, context and channel", parkedGoroutines}, 50_000, 1},
	}
}

func (s *session) memory(ctx context.Context) error {
	t := s.table("Memory",
		"Live heap and stacks after a collection, for one of many, each side in a fresh process.",
		"Work", "Beside", "Belay", "Peer", "Ratio", "Target", "Met")
	for _, w := range weighings() {
		if !s.wants(t.title, w.belay.name) {
			continue
		}
		n := pick(s, w.n, 50)
		var each [2]float64
		for i, p := range []probe{w.belay, w.peer} {
			result, err := p.measure(ctx, n)
			if err != nil {
				return err
			}
			each[i] = float64(result.Held) / float64(n)
		}
		ratio, target, met := judge(each[0]/each[1], w.target)
		t.add(w.belay.name, w.peer.name, size(each[0]), size(each[1]), ratio, target, met)
		s.bars = append(s.bars, bar{w.belay.name, w.peer.name, each[0] / each[1], w.target})
	}
	return nil
}

// parker returns a function that waits for its context to end, and a wait until
// n calls of it are about to.
func parker(n int) (park future.Func[int], allParked func()) {
	var parked sync.WaitGroup
	parked.Add(n)
	return func(ctx context.Context) (int, error) {
		done := ctx.Done()
		parked.Done()
		<-done
		return 0, ctx.Err()
	}, parked.Wait
}

// parkedTasks starts n tasks, lets them park, cancels them at once and waits.
func parkedTasks(ctx context.Context, m *meter, n int) {
	parent, stop := context.WithCancel(ctx)
	park, allParked := parker(n)
	tasks := make([]*future.Task[int], n)
	for i := range tasks {
		tasks[i] = future.Go(parent, park)
	}
	allParked()
	m.weigh()
	stop()
	for _, t := range tasks {
		_, err := t.Await(ctx)
		expect(err, context.Canceled)
	}
}

// parkedGoroutines is parkedTasks by hand: each can be canceled and awaited alone.
func parkedGoroutines(ctx context.Context, m *meter, n int) {
	type outcome struct {
		value int
		err   error
	}
	type handle struct {
		stop   context.CancelFunc
		result chan outcome
	}
	parent, stop := context.WithCancel(ctx)
	park, allParked := parker(n)
	handles := make([]handle, n)
	for i := range handles {
		ctx, stop := context.WithCancel(parent)
		result := make(chan outcome, 1)
		handles[i] = handle{stop, result}
		go func() {
			v, err := park(ctx)
			result <- outcome{v, err}
		}()
	}
	allParked()
	m.weigh()
	stop()
	for _, h := range handles {
		expect((<-h.result).err, context.Canceled)
		h.stop()
	}
}
