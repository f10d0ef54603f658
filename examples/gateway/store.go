package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/belay/belay/future"
	"github.com/belay/belay/middleware/web"
)

const (
	maxDocument = 64 << 10
	maxCached   = 1024
	maxName     = 255
)

var errNoDocument = &web.Error{Status: http.StatusNotFound, Message: "no such document"}

// A store caches the backends' documents, which never change.
type store struct {
	cfg     config
	client  *http.Client
	fetches future.Flight[string, string]

	mu    sync.Mutex
	cache map[string]string // guarded by mu
}

func newStore(cfg config) *store {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return &store{cfg: cfg, client: client, cache: make(map[string]string)}
}

func (s *store) close() { s.client.CloseIdleConnections() }

// get returns a document. Concurrent requests for a document that is not cached
// share one fetch, which continues as long as any of them is waiting.
func (s *store) get(ctx context.Context, name string) (string, error) {
	if len(name) > maxName {
		return "", errNoDocument
	}
	if doc, ok := s.cached(name); ok {
		return doc, nil
	}
	// A Flight's function does not inherit a caller's deadline, so it needs its own.
	return s.fetches.Do(ctx, name, future.Timeout(s.cfg.timeout, func(ctx context.Context) (string, error) {
		if doc, ok := s.cached(name); ok {
			return doc, nil // another fetch ended just before this one began
		}
		doc, err := s.fetch(ctx, name)
		if err == nil {
			s.addToCache(name, doc)
		}
		return doc, err
	}))
}

// fetch asks the backends in order. It asks the next one when the previous one is
// slow or has failed. It returns the first answer, and cancels the other calls.
func (s *store) fetch(ctx context.Context, name string) (string, error) {
	var calls []future.Func[string]
	for _, backend := range s.cfg.backends {
		calls = append(calls, func(ctx context.Context) (string, error) { return s.fetchFrom(ctx, backend, name) })
	}
	doc, err := future.Fanout[string]{Stagger: s.cfg.hedge}.Any(ctx, calls...)
	switch {
	case err == nil, errors.Is(err, errNoDocument):
		return doc, err
	case ctx.Err() != nil:
		return "", fmt.Errorf("%w: %w", &web.Error{Status: http.StatusServiceUnavailable}, err)
	}
	return "", fmt.Errorf("%w: %w", &web.Error{Status: http.StatusBadGateway}, err)
}

// fetchFrom gets a document from one backend. It reads the whole body, because ctx
// ends when it returns.
func (s *store) fetchFrom(ctx context.Context, backend, name string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, backend, nil)
	if err != nil {
		return "", err
	}
	req.URL.RawQuery = url.Values{"name": {name}}.Encode()
	resp, err := s.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()

	doc, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	switch {
	case resp.StatusCode == http.StatusNotFound:
		return "", errNoDocument
	case resp.StatusCode != http.StatusOK:
		return "", fmt.Errorf("%s: %s", backend, resp.Status)
	case len(doc) > maxDocument:
		return "", fmt.Errorf("%s: the document is over %d bytes", backend, maxDocument)
	}
	return string(doc), err
}

func (s *store) cached(name string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	doc, ok := s.cache[name]
	return doc, ok
}

func (s *store) addToCache(name, doc string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cache) >= maxCached {
		for evicted := range s.cache { // an arbitrary entry
			delete(s.cache, evicted)
			break
		}
	}
	s.cache[name] = doc
}
