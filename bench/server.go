package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/belay/belay/stream"
)

// requestTimeout is long enough that no request times out.
const requestTimeout = time.Minute

// An echoServer is a way to answer the lines of one connection until it ends. It stops
// when ctx ends, or when a request takes longer than requestTimeout.
type echoServer struct {
	name  string
	serve func(ctx context.Context, conn net.Conn)
}

// echoServers returns the servers. The others are compared with the first.
func echoServers() []echoServer {
	return []echoServer{
		{"Careful Go: bufio, and SetDeadline for each request", serveWithDeadlines},
		{"Careful Go: bufio, and a context for each request", serveWithContexts(newContextConn)},
		{"Belay with OwnDeadline, and a context for each request", serveWithContexts(belayConns(stream.OwnDeadline()))},
		{"Belay, and a context for each request", serveWithContexts(belayConns())},
	}
}

func (s *session) server(ctx context.Context) error {
	conns, requests, rounds := fullOrSmoke(s, 1000, 20), fullOrSmoke(s, 30, 3), fullOrSmoke(s, (s.rounds+2)/3, 1)
	t := s.table("Echo server",
		fmt.Sprintf("Each of %s loopback connections makes %d requests of %d bytes, one at a time, and the server puts a timeout on each. "+
			"The clients are plain Go and run in the same process, so their cost is in every row. "+
			"Medians of %d rounds, taken in turn; the ratio is of %s, over that of the first row.",
			formatCount(conns), requests, lineLength, rounds, s.clock()),
		"Server", "Requests a second", "p99", "Allocations for each", "Ratio")
	if !s.wants(t.title, t.title) { // the rows are compared with each other, so all run or none
		return nil
	}
	all := echoServers()
	results := make([][]loadResult, len(all))
	for round := range rounds {
		for turn := range all {
			i := (round + turn) % len(all)
			pprof.Do(ctx, pprof.Labels("row", t.title, "side", all[i].name), func(context.Context) {
				results[i] = append(results[i], all[i].runLoad(ctx, conns, requests))
			})
		}
	}
	total := float64(conns * requests)
	for i, e := range all {
		rate := median(rounds, func(r int) float64 { return total / results[i][r].Elapsed.Seconds() })
		p99 := median(rounds, func(r int) float64 { return results[i][r].p99 })
		allocs := median(rounds, func(r int) float64 { return float64(results[i][r].Allocs) / total })
		ratio := median(rounds, func(r int) float64 { return s.cost(results[i][r].sample) / s.cost(results[0][r].sample) })
		t.add(e.name, formatCount(int(rate/100)*100), formatDuration(p99), fmt.Sprintf("%.0f", allocs), formatRatio(ratio))
	}
	return nil
}

type loadResult struct {
	sample
	p99 float64 // in nanoseconds
}

// runLoad serves the given number of connections, which all make their requests at once.
func (e echoServer) runLoad(ctx context.Context, conns, requests int) loadResult {
	l := listen()
	defer l.Close()
	var servers, ready, clients sync.WaitGroup
	defer servers.Wait()
	latencies, begin := make([]float64, conns*requests), make(chan struct{})
	request := append(lineOfLength(lineLength), '\n')
	ready.Add(conns)
	for i := range conns {
		client, served := connect(l)
		defer client.Close()
		servers.Go(func() { e.serve(ctx, served) })
		clients.Go(func() {
			response := make([]byte, len(request))
			ask := func() time.Duration {
				began := time.Now()
				must(client.Write(request))
				must(io.ReadFull(client, response))
				expect(string(response) == string(request), true)
				return time.Since(began)
			}
			ask() // so that the server has its buffers and its stack
			ready.Done()
			<-begin
			for r := range requests {
				latencies[i*requests+r] = float64(ask())
			}
		})
	}
	ready.Wait()
	var m meter
	m.start()
	close(begin)
	clients.Wait()
	m.stop()
	return loadResult{m.sample, quantile(latencies, 0.99)}
}

// serveWithDeadlines is the cheapest way, but has no context to pass to a handler.
func serveWithDeadlines(ctx context.Context, conn net.Conn) {
	l := newBufioConn(ctx, conn)
	defer l.close()
	for more := true; more; more = echoOnce(ctx, l) {
		check(conn.SetDeadline(time.Now().Add(requestTimeout)))
	}
}

func serveWithContexts(newConn lineConnMaker) func(context.Context, net.Conn) {
	return func(ctx context.Context, conn net.Conn) {
		l := newConn(ctx, conn)
		defer l.close()
		for more := true; more; {
			request, stop := context.WithTimeout(ctx, requestTimeout)
			more = echoOnce(request, l)
			stop()
		}
	}
}

// A contextConn is a bufioConn that obeys the context of each request. It is closed if
// that context ends between a receive's start and the end of the next send.
type contextConn struct {
	bufioConn
}

func newContextConn(_ context.Context, conn net.Conn) lineConn {
	return &contextConn{bufioConn{conn: conn, r: bufio.NewReader(conn), w: bufio.NewWriter(conn)}}
}

func (l *contextConn) receive(ctx context.Context) ([]byte, error) {
	l.stop = closeOnCancel(ctx, l.conn)
	return l.bufioConn.receive(ctx)
}

func (l *contextConn) send(ctx context.Context, line []byte) error {
	defer l.stop()
	return l.bufioConn.send(ctx, line)
}
