package testutil

import (
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/explorer/relay"
)

// A Proxy relays TCP connections from a loopback port to a server, so any client
// can be pointed at it. With [Through], an exploration cancels while the proxy
// holds a request or a reply. At other times it passes all bytes on at once.
//
// Use [NewProxy] to make one. It is safe for concurrent use.
type Proxy struct {
	relay    *relay.Relay
	testName string
}

// NewProxy starts a proxy for the server at target, which is a host and a port.
// Call it outside the scenario. The proxy and its connections are closed when t
// ends. If the server refuses a connection, the proxy logs that to t and closes
// the client's.
//
// Until t ends, [Resumes] explores through the proxy, in t and in its subtests.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	if inBubble() {
		t.Fatal("testutil.NewProxy: a proxy needs RealTime; make it outside the scenario, and pass it to Through")
	}
	if _, port, err := net.SplitHostPort(target); err != nil || port == "" || strings.Contains(target, "/") {
		t.Fatalf("testutil.NewProxy: target must be a host and a port, such as 127.0.0.1:5432, not %q", target)
	}
	r, err := relay.Listen(target, t.Logf)
	if err != nil {
		t.Fatalf("testutil.NewProxy: %v", err)
	}
	p := &Proxy{r, t.Name()}
	openProxies.add(p)
	t.Cleanup(func() {
		openProxies.remove(p)
		r.Close()
	})
	return p
}

// Addr returns the address for clients to connect to, such as "127.0.0.1:40123".
func (p *Proxy) Addr() string { return p.relay.Addr() }

// openProxies is how Resumes, which takes no options, finds a test's proxies.
var openProxies proxyList

type proxyList struct {
	mu      sync.Mutex
	proxies []*Proxy // guarded by mu; in the order in which they were made
}

func (l *proxyList) add(p *Proxy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.proxies = append(l.proxies, p)
}

func (l *proxyList) remove(p *Proxy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.proxies = slices.DeleteFunc(l.proxies, func(other *Proxy) bool { return other == p })
}

// optionsFor returns a Through for each proxy that t or one of its parents made.
func (l *proxyList) optionsFor(t testing.TB) (opts []Option) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.proxies {
		if strings.HasPrefix(t.Name()+"/", p.testName+"/") {
			opts = append(opts, Through(p))
		}
	}
	return opts
}
