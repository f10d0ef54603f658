package main

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/belay/belay/stream"
)

const (
	subscribers       = 1000
	broadcastCapacity = 64
)

// An operation is one value, sent once and received by every subscriber. The first row
// times only the sender, but its allocations include the subscribers'.
func broadcastRows() []row {
	compare := func(name string, f fanOut) row {
		return row{name: name, belay: f.through(newBroadcastHub), peers: []peer{{"a loop over channels", f.through(newChannelHub)}}}
	}
	return []row{
		compare("Broadcast.Send to 1,000 waiting subscribers", fanOut{burst: 1, senderOnly: true}),
		compare("Broadcast until 1,000 have received, 64 at a time", fanOut{burst: broadcastCapacity}),
		compare("Broadcast until 1,000 have received, 1 at a time", fanOut{burst: 1}),
	}
}

// A hub gives each value to all of its subscribers. Its send never waits.
type hub struct {
	subscribe func() (next func() (v int, more bool))
	send      func(v int)
	close     func()
}

// A fanOut sends values in bursts, and waits after each until every subscriber has
// received it, so that none falls behind.
type fanOut struct {
	burst      int
	senderOnly bool // count only the elapsed time of the sends
}

func (f fanOut) through(newHub func(context.Context) hub) trial {
	return func(ctx context.Context, m *meter, n int) {
		h := newHub(ctx)
		var running, receiving sync.WaitGroup
		receiving.Add(subscribers)
		for range subscribers {
			next := h.subscribe()
			running.Go(func() {
				receiving.Done()
				received := 0
				for v, more := next(); more; v, more = next() {
					expect(v, received)
					if received++; received%f.burst == 0 || received == n {
						receiving.Done()
					}
				}
				expect(received, n)
			})
		}
		receiving.Wait()

		var sending time.Duration
		m.start()
		for first := 0; first < n; first += f.burst {
			receiving.Add(subscribers)
			began := time.Now()
			for v := first; v < min(first+f.burst, n); v++ {
				h.send(v)
			}
			sending += time.Since(began)
			receiving.Wait()
		}
		m.stop()
		if f.senderOnly {
			m.Elapsed, m.CPU = sending, sending
		}
		h.close()
		running.Wait()
	}
}

func newBroadcastHub(ctx context.Context) hub {
	b := stream.NewBroadcast[int](broadcastCapacity)
	return hub{
		subscribe: func() func() (int, bool) {
			s := b.Subscribe()
			return func() (int, bool) {
				v, err := s.Next(ctx)
				if err == io.EOF {
					check(s.Close())
					return 0, false
				}
				return must(v, err), true
			}
		},
		send:  func(v int) { check(b.Send(v)) },
		close: b.Close,
	}
}

func newChannelHub(ctx context.Context) hub {
	var channels []chan int
	return hub{
		subscribe: func() func() (int, bool) {
			ch := make(chan int, broadcastCapacity)
			channels = append(channels, ch)
			return func() (v int, more bool) {
				select {
				case v, more = <-ch:
				case <-ctx.Done():
				}
				return v, more
			}
		},
		send: func(v int) {
			for _, ch := range channels {
				select {
				case ch <- v:
				default:
					panic("a subscriber fell behind")
				}
			}
		},
		close: func() {
			for _, ch := range channels {
				close(ch)
			}
		},
	}
}
