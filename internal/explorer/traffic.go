package explorer

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/belay/belay/internal/explorer/idle"
	"github.com/belay/belay/internal/explorer/relay"
)

// A traffic counts the requests and replies that pass through the proxies in one
// run, and holds the one that is the run's target while the probe cancels.
//
// A request is all that a client sends on a connection until the server next
// sends, and a reply is the converse. So the count does not depend on how TCP
// divides the bytes, and a server that speaks first begins with a reply.
type traffic struct {
	probe *probe
	stops []func()       // each stops observing one proxy
	hold  sync.WaitGroup // counts the hold, while it lasts

	mu       sync.Mutex // guards the fields below
	counting bool       // from start until close
	counts   map[turnKind]int
	last     map[connection]relay.Direction // of the latest bytes in this run
	held     connection                     // zero until the target is reached

	// unanswered has the connections on which the client has sent something since
	// the hold began, and the server has neither replied nor closed.
	unanswered map[connection]bool
}

// A connection identifies one connection through one proxy.
type connection struct {
	proxy string
	id    int
}

// A turnKind is the requests, or the replies, of one proxy.
type turnKind struct {
	proxy string
	phase phase
}

// proxyName returns the site of the points of Config.Proxies[i].
func proxyName(i int) string { return "proxy" + strconv.Itoa(i+1) }

// observeTraffic starts to observe the exploration's proxies for p.
func observeTraffic(p *probe) (*traffic, error) {
	tf := &traffic{
		probe:      p,
		counts:     map[turnKind]int{},
		last:       map[connection]relay.Direction{},
		unanswered: map[connection]bool{},
	}
	idle.Wait(nothingPending) // lets the last bytes of the previous run pass
	for i, r := range p.exploration.config.Proxies {
		stop, err := r.Observe(proxyObserver{tf, proxyName(i)})
		if err != nil {
			tf.close()
			return nil, fmt.Errorf("cannot explore through the proxy for %s: %w", r.Target(), err)
		}
		tf.stops = append(tf.stops, stop)
	}
	return tf, nil
}

func nothingPending() bool { return false }

// start begins to count, once the run has a context to cancel.
func (tf *traffic) start() {
	tf.mu.Lock()
	defer tf.mu.Unlock()
	tf.counting = true
}

// close stops counting. It returns when nothing is held, and the server has had
// time to act on a request that was, so that the effect does not fall into the
// cleanups or the next run.
func (tf *traffic) close() {
	idle.Wait(nothingPending) // the scenario's last bytes may not have reached the proxy
	tf.mu.Lock()
	tf.counting = false
	held := tf.held
	tf.mu.Unlock()
	tf.hold.Wait()
	if held != (connection{}) && tf.probe.target.phase == request {
		idle.Wait(func() bool { return tf.awaitsAnswer(func(c connection) bool { return c == held }) })
	}
	for _, stop := range tf.stops {
		stop()
	}
}

// awaitsAnswer reports whether any unanswered connection matches.
func (tf *traffic) awaitsAnswer(match func(connection) bool) bool {
	tf.mu.Lock()
	defer tf.mu.Unlock()
	for c := range tf.unanswered {
		if match(c) {
			return true
		}
	}
	return false
}

// count records bytes on c, and reports whether they begin the target. If they
// do, the caller must call cancelWhileHeld.
func (tf *traffic) count(c connection, d relay.Direction) (isTarget bool) {
	tf.mu.Lock()
	defer tf.mu.Unlock()
	kind := turnKind{c.proxy, request}
	if d == relay.ToClient {
		kind.phase = reply
	}
	if tf.counting && tf.last[c] != d {
		tf.last[c] = d
		tf.counts[kind]++
		if isTarget = tf.probe.target == (target{site: c.proxy, occurrence: tf.counts[kind], phase: kind.phase}); isTarget {
			tf.held = c
			tf.hold.Add(1)
		}
	}
	if d == relay.ToServer && tf.held != (connection{}) {
		tf.unanswered[c] = true
	} else {
		delete(tf.unanswered, c)
	}
	return isTarget
}

// cancelWhileHeld cancels the run, and returns when the client has reacted.
func (tf *traffic) cancelWhileHeld(held connection) {
	defer tf.hold.Done()
	idle.Wait(nothingPending) // until the client waits for the reply
	tf.probe.trial.Adopt(tf.probe.cancelAtTurn)
	// A client may ask the server to stop on a second connection, as PostgreSQL's
	// do. That exchange is part of its reaction.
	idle.Wait(func() bool { return tf.awaitsAnswer(func(c connection) bool { return c != held }) })
}

// turns returns the number of requests and of replies through each proxy. It
// must be called after close.
func (tf *traffic) turns() (counts []siteCount) {
	for i := range tf.probe.exploration.config.Proxies {
		for _, ph := range []phase{request, reply} {
			if n := tf.counts[turnKind{proxyName(i), ph}]; n > 0 {
				counts = append(counts, siteCount{site: proxyName(i), count: n, phases: []phase{ph}})
			}
		}
	}
	return counts
}

// A proxyObserver is the [relay.Observer] of one proxy in one run.
type proxyObserver struct {
	traffic *traffic
	proxy   string
}

func (o proxyObserver) Received(id int, d relay.Direction) {
	if c := (connection{o.proxy, id}); o.traffic.count(c, d) {
		o.traffic.cancelWhileHeld(c)
	}
}

func (o proxyObserver) ServerClosed(id int) {
	o.traffic.mu.Lock()
	defer o.traffic.mu.Unlock()
	delete(o.traffic.unanswered, connection{o.proxy, id})
}
