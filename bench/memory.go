package main

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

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
		{probe{"Memory of an idle connection", idle(newBelayLink)}, probe{"bufio Reader and Writer", idle(newBufioLink)}, 400, 0},
	}
}

func (s *session) memory(ctx context.Context) error {
	t := s.table("Memory",
		"Live heap and stacks after a collection, for one of many, each side in a fresh process. "+
			"An idle connection has answered one request and waits for the next, with default buffers; its goroutine counts, its socket does not.",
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
		s.bars = append(s.bars, bar{w.belay.name, w.peer.name, each[0] / each[1], w.target, met == verdict(true)})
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

// idle serves n connections, each of which makes one request and falls silent.
func idle(newLink linkMaker) trial {
	return func(ctx context.Context, m *meter, n int) {
		l := listen()
		defer l.Close()
		clients, served := make([]net.Conn, n), make([]net.Conn, n)
		for i := range n {
			clients[i], served[i] = connect(l)
		}
		line := append(text(lineLength), '\n')
		m.start()
		var servers sync.WaitGroup
		for i, client := range clients {
			servers.Go(func() { echo(ctx, newLink(ctx, served[i])) })
			must(client.Write(line))
			must(io.ReadFull(client, line))
		}
		time.Sleep(50 * time.Millisecond) // for the last to park
		m.weigh()
		for _, client := range clients {
			client.Close()
		}
		servers.Wait()
	}
}
