package main

import (
	"context"
	"net"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/future"
)

const replicas = 3

func connectionsLeaked() lossRow {
	return lossRow{
		name:     "Connections leaked",
		scenario: "Three dials race; the first wins, and the others connect just as they are canceled",
		usual:    approach{"a buffered channel", raceDials(usualRace)},
		library:  approach{"errgroup", raceDials(errgroupRace)},
		careful:  approach{"collecting the losers", raceDials(carefulRace)},
		belay:    approach{"Fanout.Race and Discard", raceDials(belayRace)},
	}
}

// A race returns the first connection of several dials. None of them fails.
type race func(ctx context.Context, dial future.Func[net.Conn]) net.Conn

func raceDials(run race) func(context.Context, int) (int, int) {
	return func(ctx context.Context, n int) (leaked, of int) {
		l := listen()
		defer l.Close()
		for range n {
			var opened []net.Conn
			ready := make(chan net.Conn, replicas)
			for range replicas {
				near, far := connect(l)
				far.Close()
				opened = append(opened, near)
				ready <- near
			}
			// No dial returns until all have connected, so every loser has a connection.
			var connected sync.WaitGroup
			connected.Add(replicas)
			run(ctx, func(context.Context) (net.Conn, error) {
				connected.Done()
				connected.Wait()
				return <-ready, nil
			}).Close()
			leaked += closeAll(opened)
		}
		return leaked, n * replicas
	}
}

// closeAll closes conns, and returns how many of them were still open.
func closeAll(conns []net.Conn) (open int) {
	for _, conn := range conns {
		if conn.Close() == nil {
			open++
		}
	}
	return open
}

func dialAll(ctx context.Context, dial future.Func[net.Conn]) <-chan net.Conn {
	conns := make(chan net.Conn, replicas)
	for range replicas {
		go func() { conns <- must(dial(ctx)) }()
	}
	return conns
}

func usualRace(ctx context.Context, dial future.Func[net.Conn]) net.Conn {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return <-dialAll(ctx, dial)
}

func errgroupRace(ctx context.Context, dial future.Func[net.Conn]) (first net.Conn) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var g errgroup.Group
	var won sync.Once
	for range replicas {
		g.Go(func() error {
			conn, err := dial(ctx)
			won.Do(func() { first = conn })
			stop()
			return err
		})
	}
	check(g.Wait())
	return first
}

func carefulRace(ctx context.Context, dial future.Func[net.Conn]) net.Conn {
	ctx, stop := context.WithCancel(ctx)
	conns := dialAll(ctx, dial)
	first := <-conns
	stop()
	for range replicas - 1 {
		(<-conns).Close()
	}
	return first
}

func belayRace(ctx context.Context, dial future.Func[net.Conn]) net.Conn {
	closing := future.Fanout[net.Conn]{Discard: func(c net.Conn) { c.Close() }}
	return must(closing.Race(ctx, dial, dial, dial))
}
