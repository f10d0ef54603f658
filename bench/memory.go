package main

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/belay/belay/future"
	"github.com/belay/belay/stream"
)

// A memoryRow compares the memory that Belay and a peer use for n of something.
type memoryRow struct {
	belay, peer isolatedTrial
	n           int
}

func memoryRows() []memoryRow {
	idleBufio := isolatedTrial{"bufio Reader and Writer", idleConnections(newBufioConn)}
	return []memoryRow{
		{isolatedTrial{"Memory of a parked task", parkedTasks}, isolatedTrial{"goroutine, context and channel", parkedGoroutines}, 50_000},
		{isolatedTrial{"Memory of an idle connection", idleConnections(belayConns())}, idleBufio, 400},
		{isolatedTrial{"Memory of an idle connection, OwnDeadline", idleConnections(belayConns(stream.OwnDeadline()))}, idleBufio, 400},
	}
}

func (s *session) memory(ctx context.Context) error {
	t := s.table("Memory",
		"Live heap and stacks after a collection, for one of many, each side in a fresh process. "+
			"An idle connection has answered one request and waits for the next, with default buffers; its goroutine counts, its socket does not.",
		"Work", "Beside", "Belay", "Peer", "Ratio")
	for _, w := range memoryRows() {
		if !s.wants(t.title, w.belay.name) {
			continue
		}
		n := fullOrSmoke(s, w.n, 50)
		var each [2]float64
		for i, p := range []isolatedTrial{w.belay, w.peer} {
			result, err := p.measure(ctx, n)
			if err != nil {
				return err
			}
			each[i] = float64(result.Held) / float64(n)
		}
		ratio := each[0] / each[1]
		t.add(w.belay.name, w.peer.name, formatSize(each[0]), formatSize(each[1]), formatRatio(ratio))
		s.bars = append(s.bars, bar{w.belay.name, w.peer.name, ratio})
	}
	return nil
}

// newParkingFunc returns park, which waits for its context to be canceled, and
// allParked, which waits until n calls of park are about to block.
func newParkingFunc(n int) (park future.Func[int], allParked func()) {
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
	park, allParked := newParkingFunc(n)
	tasks := make([]*future.Task[int], n)
	for i := range tasks {
		tasks[i] = future.Go(parent, park)
	}
	allParked()
	m.recordMemory()
	stop()
	for _, t := range tasks {
		_, err := t.Await(ctx)
		expect(err, context.Canceled)
	}
}

// parkedGoroutines is parkedTasks in plain Go. As with tasks, each goroutine can
// be canceled and awaited separately.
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
	park, allParked := newParkingFunc(n)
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
	m.recordMemory()
	stop()
	for _, h := range handles {
		expect((<-h.result).err, context.Canceled)
		h.stop()
	}
}

// idleConnections serves n connections, each of which makes one request and then
// sends nothing more.
func idleConnections(newConn lineConnMaker) trial {
	return func(ctx context.Context, m *meter, n int) {
		l := listen()
		defer l.Close()
		clients, served := make([]net.Conn, n), make([]net.Conn, n)
		for i := range n {
			clients[i], served[i] = connect(l)
		}
		line := append(lineOfLength(lineLength), '\n')
		m.start()
		var servers sync.WaitGroup
		for i, client := range clients {
			servers.Go(func() { echo(ctx, newConn(ctx, served[i])) })
			must(client.Write(line))
			must(io.ReadFull(client, line))
		}
		time.Sleep(50 * time.Millisecond) // time for the last server to park
		m.recordMemory()
		for _, client := range clients {
			client.Close()
		}
		servers.Wait()
	}
}
